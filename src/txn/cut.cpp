#include "colocate/txn/cut.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/pg/boundary.hpp"
#include "colocate/pg/server.hpp"
#include "colocate/remote/fan_out.hpp"
#include "colocate/remote/participants.hpp"
#include "colocate/remote/served_transaction.hpp"
#include "colocate/txn/in_doubt.hpp"

extern "C" {
#include "access/xlog.h"
#include "access/xlogrecovery.h"
}

namespace colocate::txn {
namespace {

using remote::Access;
using remote::bytes_of;

constexpr CutId kTransactionCut = 0;
constexpr int64 kLongestLeaseUs = 8 * kLeaseUs;

std::vector<std::pair<CutId, Snapshot>> pins;
CutId last_cut = 0;
std::unordered_map<CutId, MemoryContext> held_for_nodes;
CutId returned_cut = 0;

// Tables need no lock here: the coordinator holds them, and whatever rewrites a table locks it on every node.
void pin(CutId cut) {
  if (cut == kTransactionCut) return advance_snapshot(GetTransactionSnapshot(), GetLatestSnapshot());
  unpin(cut);
  pins.emplace_back(cut, RegisterSnapshotOnOwner(GetTransactionSnapshot(), TopTransactionResourceOwner));
  remote::served::hold(true);
}

const remote::Service pin_service("pin", [](remote::Request& request) {
  const auto cut = request.body.get<CutId>();
  remote::reply_with(request, pin_here(cut, request.body.get<Horizon>()));
});

const remote::Service unpin_service("unpin", [](remote::Request& r) { unpin(r.body.get<CutId>()); });

// One node's snapshot is a cut by itself.
const remote::Service pin_alone_service("pin alone", [](remote::Request& request) {
  const auto cut = request.body.get<CutId>();
  await_commits(request.body.get<CommitsInFlight>(), NIL);
  await_leftovers();
  pin(cut);
});

bool cut_without_gate(CutId cut, std::span<const NodeId> nodes, bool is_retry) {
  CutCheck check(is_retry);
  remote::Writer request;
  request.put(cut);
  request.put(check.horizon());
  bool fits = true;
  for (remote::Call* call : remote::start_all(nodes, pin_service, Access::read, request))
    fits &= check.accepts(remote::answer_of<Witness>(call));
  return fits;
}

// A position inside the last record of the log, or nothing if a leftover is in the way.
const remote::Service log_end_service("log end", [](remote::Request& request) {
  const bool blocked = has_leftovers();
  const XLogRecPtr end = std::max(GetLastImportantRecPtr() + 1, GetRedoRecPtr());
  XLogFlush(end);
  remote::reply_with(request, blocked ? InvalidXLogRecPtr : end);
});

// On a standby: waits until it shows all that its primary has now. False if that has a leftover.
bool replay_primary() {
  const auto end = remote::answer_of<XLogRecPtr>(
      remote::start(catalog::this_node(), log_end_service, Access::detached, {}));
  const int64 give_up = pg::steady_clock() + int64{remote::node_timeout_ms} * 1000;
  for (; GetXLogReplayRecPtr(nullptr) < end; pg::nap(1)) {
    if (pg::steady_clock() < give_up) continue;
    ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
            errmsg("could not serialize access because this standby lags behind"),
            errdetail("Its rows would be older than those that the statement reads on other nodes."),
            errhint("Run the statement again, or on the primary."));
  }
  return end != InvalidXLogRecPtr;
}

// A primary waits for nothing, since the gate is held. It replies whether it could pin.
const remote::Service pin_in_gate_service("pin in gate", [](remote::Request& request) {
  const bool clear = RecoveryInProgress() ? replay_primary() : !has_leftovers();
  if (clear) pin(request.body.get<CutId>());
  remote::reply_with(request, clear);
});

const remote::Service await_service("await leftovers", [](remote::Request&) { await_leftovers(); });

// Returns false if the lease ran out or a leftover was in the way.
bool cut_in_gate(CutId cut, std::span<const NodeId> nodes, int64& lease) {
  remote::Writer request;
  request.put(cut);
  const Ticket ticket = enter_to_cut(lease);
  pg::Vector<bool> pinned;
  pg::with_cleanup([&] { pinned = remote::ask_all<bool>(nodes, pin_in_gate_service, Access::read, request); },
                   [&] {
                     if (pinned.empty()) abandon_cut(ticket);
                   });
  const bool held = leave_after_cut(ticket);
  if (!held) lease = std::min(2 * lease, kLongestLeaseUs);
  for (size_t i = 0; i < nodes.size(); ++i) {
    const bool standby = nodes[i] == catalog::this_node() && RecoveryInProgress();
    if (!pinned[i])
      remote::start(nodes[i], await_service, standby ? Access::detached : Access::read, {})->finish();
  }
  return held && std::find(pinned.begin(), pinned.end(), false) == pinned.end();
}

void cut_all(CutId cut, std::span<const NodeId> nodes) {
  MemoryContext memory = pg::new_context(CurrentMemoryContext, "colocate cut");
  MemoryContext previous = MemoryContextSwitchTo(memory);
  for (const NodeId node : nodes)
    remote::connection_id(node);  // connecting is too slow for a check or a lease
  const bool lags = reads_standby(nodes);
  if (lags) replay_primary();  // most of the way, while no commit is held up
  int64 lease = kLeaseUs;
  for (int tries = lags ? kTriesWithoutGate : 0;; ++tries, MemoryContextReset(memory)) {
    if (tries < kTriesWithoutGate ? cut_without_gate(cut, nodes, tries > 0) : cut_in_gate(cut, nodes, lease))
      break;
  }
  MemoryContextSwitchTo(previous);
  MemoryContextDelete(memory);
}

TransactionId* copy_xids(TransactionId* old, size_t old_count, const TransactionId* xids, size_t count) {
  if (count > old_count)
    old = static_cast<TransactionId*>(MemoryContextAlloc(TopTransactionContext, count * sizeof(*old)));
  std::copy_n(xids, count, old);
  return old;
}

}  // namespace

bool reads_standby(std::span<const NodeId> nodes) {
  return RecoveryInProgress() && std::binary_search(nodes.begin(), nodes.end(), catalog::this_node());
}

bool can_take_cuts() { return remote::can_reach(kHomeNode) && remote::can_reach(catalog::this_node()); }

CutId new_cut_id() { return ++last_cut; }

Witness pin_here(CutId cut, const Horizon& horizon) {
  const Observation observation(horizon);
  pin(cut);
  return observation.end();
}

CutId take_cut(std::span<const NodeId> nodes) {
  const CutId cut = new_cut_id();
  if (nodes.size() > 1) {
    cut_all(cut, nodes);
    return cut;
  }
  remote::Writer request;
  request.put(cut);
  request.put(commits_in_flight(nodes[0]));
  remote::start(nodes[0], pin_alone_service, Access::read, request.view())->finish();
  return cut;
}

void take_transaction_cut(std::span<const NodeId> nodes) { cut_all(kTransactionCut, nodes); }

void refuse_late_node(NodeId node) {
  ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
          errmsg("could not serialize access to node %s", catalog::node_name(node)),
          errdetail("The node was not available when the transaction took its snapshot."),
          errhint("Run the transaction again."));
  pg_unreachable();
}

void release_cut(CutId cut, std::span<const NodeId> nodes) {
  unpin(cut);
  for (remote::Link* link : remote::Link::all()) {
    if (link->transaction.open && std::binary_search(nodes.begin(), nodes.end(), link->node())) {
      link->notify(unpin_service, bytes_of(cut), remote::Delivery::with_next_call);
    }
  }
}

Snapshot pinned_snapshot(CutId cut) {
  const auto found =
      std::find_if(pins.begin(), pins.end(), [&](const auto& entry) { return entry.first == cut; });
  return found == pins.end() ? nullptr : found->second;
}

void unpin(CutId cut) {
  Snapshot snapshot = pinned_snapshot(cut);
  if (snapshot == nullptr) return;
  std::erase_if(pins, [&](const auto& entry) { return entry.first == cut; });
  UnregisterSnapshotFromOwner(snapshot, TopTransactionResourceOwner);
  remote::served::hold(!pins.empty());
}

void unpin_all(bool aborting) {
  if (aborting) pins.clear();
  while (!pins.empty()) unpin(pins.back().first);
}

CutId hold_for_node(CutId returned, const std::function<CutId()>& take) {
  if (const auto held = held_for_nodes.find(returned); held != held_for_nodes.end())
    MemoryContextDelete(held->second);
  MemoryContext memory = pg::new_context(TopTransactionContext, "colocate cut for a node");
  const CutId cut = pg::in_context(memory, take);
  if (cut == 0) {
    MemoryContextDelete(memory);
  } else {
    held_for_nodes[cut] = memory;
    pg::on_reset(memory, [cut] { held_for_nodes.erase(cut); });
  }
  return cut;
}

// The coordinator's word to unpin waits until the call that is being served has ended.
void return_cut_on_reset(CutId cut) {
  pg::on_reset(CurrentMemoryContext, [cut] { unpin(returned_cut = cut); });
}

CutId take_returned_cut() { return std::exchange(returned_cut, 0); }

// The older xmin stays: it only says that nothing before it is running, and PostgreSQL has sorted by it.
void advance_snapshot(Snapshot snapshot, Snapshot fresh) {
  if (!snapshot->copied) elog(ERROR, "cannot advance a static snapshot");
  snapshot->xmax = fresh->xmax;
  snapshot->xip = copy_xids(snapshot->xip, snapshot->xcnt, fresh->xip, fresh->xcnt);
  snapshot->xcnt = fresh->xcnt;
  snapshot->suboverflowed = fresh->suboverflowed;
  const int subxids = fresh->suboverflowed && !fresh->takenDuringRecovery ? 0 : fresh->subxcnt;
  snapshot->subxip =
      copy_xids(snapshot->subxip, snapshot->subxip ? snapshot->subxcnt : 0, fresh->subxip, subxids);
  snapshot->subxcnt = subxids;
}

}  // namespace colocate::txn
