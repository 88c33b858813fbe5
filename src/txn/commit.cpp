#include "colocate/txn/commit.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/pg/deferrable_triggers.hpp"
#include "colocate/remote/participants.hpp"
#include "colocate/remote/report.hpp"
#include "colocate/remote/served_transaction.hpp"
#include "colocate/txn/decisions.hpp"
#include "colocate/txn/injection.hpp"
#include "colocate/txn/maintenance.hpp"

extern "C" {
#include "access/twophase.h"
#include "access/xlog.h"
#include "common/pg_prng.h"
}

namespace colocate::txn {
namespace {

using remote::bytes_of;
using remote::Link;
using remote::Request;
using remote::Service;

// The node's side.

std::optional<CommitName> last_prepared;

void serve_commit(Request&) {
  injection_point("before-commit");
  remote::served::commit();
  injection_point("after-commit");
}

void serve_prepare(Request& request) {
  const auto name = request.body.get<CommitName>();
  if (max_prepared_xacts == 0) {
    ereport(
        ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
        errmsg("node %s cannot take part in a distributed commit", catalog::node_name(catalog::this_node())),
        errhint("Set max_prepared_transactions to at least max_connections there, and restart it."));
  }
  injection_point("before-prepare");
  remote::served::fire_deferred_triggers();
  require_replication();
  // Or its user could end it with ROLLBACK PREPARED.
  SetUserIdAndSecContext(BOOTSTRAP_SUPERUSERID, 0);
  add_in_doubt(name.token, GetTopTransactionId(), true);
  pg::with_cleanup(
      [&] {
        remote::served::prepare(name.gid().data());
        last_prepared = name;
      },
      [&] {
        if (!last_prepared) remove_in_doubt(name.token);
      });
  injection_point("after-prepare");
}

void serve_finish(Request& request) {
  const std::optional<CommitName> name = std::exchange(last_prepared, std::nullopt);
  if (!name) {
    remote::served::abort();
    return;
  }
  injection_point("before-finish");
  remote::served::begin_own_transaction();
  const auto ticket = request.body.get<Ticket>();  // zero to roll back
  finish_prepared(*name, ticket != 0, ticket);
  CommitTransactionCommand();
  injection_point("after-finish");
}

const Service deferred_service("deferred triggers",
                               [](Request&) { remote::served::fire_deferred_triggers(); });
const Service commit_service("commit", serve_commit);
const Service prepare_service("prepare", serve_prepare);
const Service finish_service("finish", serve_finish);

// The coordinator's side.

struct {
  std::vector<Link*> preparing;
  CommitToken token = 0;
  bool wrote_here = false;
  std::optional<Ticket> ticket;
} commit;

// A deferred trigger may write on any node, or wait for a lock. Nothing may be prepared until all have run.
void run_deferred_triggers() {
  for (;;) {
    pg::Vector<remote::Call*> calls;
    for (Link* link : remote::participants()) link->drain();
    AfterTriggerFireDeferred();
    for (Link* link : remote::participants()) {
      if (!link->transaction.deferred) continue;
      calls.push_back(remote::start(link->node(), deferred_service, remote::Access::write, {}));
      // One server runs them one at a time, and those of two nodes may write the same row.
      if (pg::deferrable_triggers() == pg::Deferrable::user_code) break;
    }
    if (calls.empty()) return;
    remote::finish_all(calls);
  }
}

pg::Vector<Link*> find_writers() {
  pg::Vector<Link*> writers;
  for (Link* link : remote::participants()) {
    const Link::Transaction& there = link->transaction;
    // Under SERIALIZABLE, a reader's commit can fail too.
    if (!there.wrote && !(there.failed && there.may_have_written) && !IsolationIsSerializable()) continue;
    if (link->broken()) link->raise_failure();
    writers.push_back(link);
  }
  return writers;
}

CommitToken new_token() {
  static pg_prng_state random;
  static bool seeded = false;
  if (!std::exchange(seeded, true) && !pg_prng_strong_seed(&random))
    elog(ERROR, "could not generate a random number");
  return pg_prng_uint64(&random) | 1;
}

void prepare_and_decide(const pg::Vector<Link*>& writers) {
  const bool wrote_here = TransactionIdIsValid(GetTopTransactionIdIfAny());
  const CommitName name{catalog::this_node(), GetTopTransactionId(), new_token()};
  if (name.coordinator != kHomeNode) Link::to(kHomeNode);
  // A restore point locks the table, and nothing must be in doubt while it makes us wait.
  record_decision(name.token);
  commit.token = name.token;
  commit.wrote_here = wrote_here;
  if (wrote_here) add_in_doubt(name.token, name.deciding_xid, false);

  NodeMask nodes;
  pg::Vector<remote::Call*> calls;
  commit.preparing.assign(writers.begin(), writers.end());
  for (Link* link : writers) {
    nodes.add(link->node());
    calls.push_back(remote::start_control(*link, prepare_service, bytes_of(name)));
  }
  for (remote::Call* call : calls) call->finish();
  injection_point("before-gate");
  commit.ticket = enter_to_commit(name.token, nodes);
  if (wrote_here) note_applying(*commit.ticket);
  injection_point("before-decision");
}

// A node that does not confirm is left to recovery.
void finish_on_nodes(bool committed) {
  const CommitToken token = std::exchange(commit.token, 0);
  if (std::exchange(commit.wrote_here, false)) remove_in_doubt(token);
  bool confirmed = true;
  if (proc_exit_inprogress || (committed && !is_replicated(XactLastCommitEnd))) {
    for (Link* link : commit.preparing) link->disconnect("The decision has not reached a standby.");
    confirmed = false;
  }
  const std::optional<Ticket> ticket = std::exchange(commit.ticket, std::nullopt);
  const Ticket verdict = committed ? ticket.value_or(0) : 0;
  for (Link* link : commit.preparing) {
    link->notify(finish_service, bytes_of(verdict), remote::Delivery::confirmed);
    if (committed && link == commit.preparing.front()) injection_point("between-finishes");
  }
  for (Link* link : commit.preparing) {
    link->settle();
    confirmed &= !link->broken() && !link->transaction.failed;
    link->transaction = {};
  }
  commit.preparing.clear();
  // Otherwise the lease runs out, by when readers know what is left for a leftover.
  if (ticket && (confirmed || !committed) && !proc_exit_inprogress) leave_after_commit(*ticket);
  if (committed) request_maintenance(confirmed ? Urgency::eventually : Urgency::now);
}

}  // namespace

void before_commit() {
  if (!remote::has_participants()) return;
  run_deferred_triggers();
  const pg::Vector<Link*> writers = find_writers();
  if (writers.size() == 1 && !TransactionIdIsValid(GetTopTransactionIdIfAny())) {
    remote::start_control(*writers[0], commit_service, {}, true)->finish();
  } else if (!writers.empty()) {
    prepare_and_decide(writers);
  }
}

void before_prepare() {
  if (!remote::has_participants()) return;
  run_deferred_triggers();
  if (find_writers().empty()) return;
  ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("cannot PREPARE a transaction that has written on other nodes"),
          errhint("Use COMMIT, which is atomic across nodes."));
}

void after_commit() {
  if (commit.token != 0) {
    injection_point("after-decision");
    finish_on_nodes(true);
  }
  remote::end_transaction_on_nodes(true);
}

void after_abort() {
  if (commit.token != 0) {
    remote::abandon_control_calls();
    finish_on_nodes(false);
  }
  remote::end_transaction_on_nodes(false);
}

}  // namespace colocate::txn
