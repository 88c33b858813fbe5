#include "colocate/txn/recovery.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/pg/scan.hpp"
#include "colocate/pg/server.hpp"
#include "colocate/remote/frame.hpp"
#include "colocate/txn/decisions.hpp"
#include "colocate/txn/maintenance.hpp"

extern "C" {
#include "access/xlog.h"
#include "storage/procarray.h"
}

namespace colocate::txn {
namespace {

using remote::Access;
using remote::bytes_of;

enum class Verdict : uint8 { undecided, commit, roll_back };

// The log keeps growing, so each look at the standbys is against one position.
bool log_is_replicated() {
  const XLogRecPtr position = GetFlushRecPtr(nullptr);
  for (int attempt = 0; attempt < 50 && !is_replicated(position); ++attempt) pg::nap(10);
  return is_replicated(position);
}

// A crash may have lost the very id, which PostgreSQL would then take for that of a running transaction.
bool is_running(TransactionId xid) {
  return TransactionIdPrecedes(xid, ReadNextTransactionId()) && TransactionIdIsInProgress(xid);
}

// The row is looked for only once its transaction has ended, so a missing one will never come.
Verdict verdict_on(const CommitName& name) {
  if (RecoveryInProgress() || name.coordinator != catalog::this_node() || is_running(name.deciding_xid)) {
    return Verdict::undecided;
  }
  bool decided = false;
  pg::scan(decisions_table(), InvalidOid, {{1, F_INT8EQ, UInt64GetDatum(name.token)}},
           [&](pg::Row) { decided = true; });
  if (!decided) return Verdict::roll_back;
  return log_is_replicated() ? Verdict::commit : Verdict::undecided;
}

const remote::Service verdict_service("verdict", [](remote::Request& request) {
  request.reply(bytes_of(verdict_on(request.body.get<CommitName>())));
});

const remote::Service list_service("list prepared", [](remote::Request& request) {
  if (RecoveryInProgress()) elog(ERROR, "the node is a standby");
  for (const CommitName& name : prepared_commits(0)) request.reply(bytes_of(name));
});

// A part that is merely slow is left to its coordinator, or it would find the part gone.
const remote::Service commit_service("commit leftover", [](remote::Request& request) {
  const auto name = request.body.get<CommitName>();
  for (const CommitName& leftover : prepared_commits(kRecoverAfterUs)) {
    if (leftover.token == name.token) finish_prepared(name, true);
  }
});

const remote::Service discard_service("discard leftovers", [](remote::Request&) {
  if (catalog::nodes().size() > 1) return;
  for (const CommitName& name : prepared_commits(0)) finish_prepared(name, false);
});

}  // namespace

void discard_failed_joining(NodeId node) {
  remote::start(node, discard_service, Access::detached, {})->finish();
}

void resolve_leftovers() {
  pg::Vector<CommitName> leftovers;
  attempt([&] {
    leftovers = prepared_commits(kRecoverAfterUs);
    if (catalog::nodes().size() == 1)
      leftovers.clear();  // its own joining: the node ids mean nothing here yet
  });
  std::sort(leftovers.begin(), leftovers.end(),
            [](const auto& a, const auto& b) { return a.coordinator < b.coordinator; });
  std::optional<NodeId> unreachable;
  for (const CommitName& name : leftovers) {
    if (unreachable == name.coordinator) continue;
    Verdict verdict = Verdict::undecided;
    if (!attempt([&] {
          verdict = remote::answer_of<Verdict>(
              remote::start(name.coordinator, verdict_service, Access::detached, bytes_of(name)));
        })) {
      unreachable = name.coordinator;
    }
    if (verdict == Verdict::undecided) continue;
    if (attempt([&] { finish_prepared(name, verdict == Verdict::commit); })) {
      elog(LOG, "colocate %s the leftover transaction %s",
           verdict == Verdict::commit ? "committed" : "rolled back", name.gid().data());
    }
  }
}

bool retire_decisions() {
  // Every part of a decision that is visible now was prepared before the nodes are asked.
  std::unordered_set<CommitToken, std::hash<CommitToken>, std::equal_to<>, pg::Allocator<CommitToken>> rows;
  pg::Vector<NodeId> others;
  NodeId self = kHomeNode;
  const bool read = attempt([&] {
    pg::scan(decisions_table(), InvalidOid, {},
             [&](pg::Row row) { rows.insert(DatumGetUInt64(row[1].value)); });
    self = catalog::this_node();
    std::remove_copy(catalog::node_ids().begin(), catalog::node_ids().end(), std::back_inserter(others),
                     self);
  });
  if (!read || rows.empty()) return !read;
  if (!log_is_replicated()) return true;

  pg::Vector<CommitToken> kept;
  bool all_answered = true;
  for (const NodeId node : others) {
    all_answered &= attempt([&] {
      remote::Call* list = remote::start(node, list_service, Access::detached, {});
      pg::Vector<CommitName> unfinished;
      while (const auto reply = list->next()) {
        const auto name = remote::Reader(*reply).get<CommitName>();
        if (name.coordinator == self && rows.contains(name.token)) unfinished.push_back(name);
      }
      for (const CommitName& name : unfinished) {
        kept.push_back(name.token);
        remote::start(node, commit_service, Access::detached, bytes_of(name))->finish();
      }
    });
  }
  if (!all_answered) return true;
  for (const CommitToken token : kept) rows.erase(token);
  const bool deleted = attempt([&] {
    Relation decisions = table_open(decisions_table(), RowExclusiveLock);
    pg::scan(decisions_table(), InvalidOid, {}, [&](pg::Row row) {
      if (rows.contains(DatumGetUInt64(row[1].value))) simple_heap_delete(decisions, &row.tuple->t_self);
    });
    table_close(decisions, NoLock);
  });
  return !deleted || !kept.empty();
}

}  // namespace colocate::txn
