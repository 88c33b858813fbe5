#include "colocate/txn/cut.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/pg/boundary.hpp"
#include "colocate/pg/server.hpp"
#include "colocate/remote/participants.hpp"
#include "colocate/remote/served_transaction.hpp"
#include "colocate/txn/in_doubt.hpp"

namespace colocate::txn {
namespace {

using remote::Access;
using remote::bytes_of;

constexpr CutId kTransactionCut = 0;
constexpr int64 kRecentUs = 2'000;
constexpr int64 kLongestLeaseUs = 8 * kLeaseUs;

std::vector<std::pair<CutId, Snapshot>> pins;
CutId last_cut = 0;
int64 last_commit_seen = 0;

struct Pinned {
  int64 quiet_us;
  int64 blocked;  // by a leftover
};

// It waits for nothing, since the gate is held. Tables need no lock here: the coordinator holds them, and
// whatever rewrites a table locks it on every node.
Pinned pin(CutId cut) {
  if (has_leftovers()) return {0, true};
  if (cut == kTransactionCut) {
    advance_snapshot(GetTransactionSnapshot(), GetLatestSnapshot());
  } else {
    unpin(cut);
    pins.emplace_back(cut, RegisterSnapshotOnOwner(GetTransactionSnapshot(), TopTransactionResourceOwner));
    remote::served::hold(true);
  }
  return {quiet_for(), false};
}

const remote::Service pin_service("pin",
                                  [](remote::Request& r) { r.reply(bytes_of(pin(r.body.get<CutId>()))); });
const remote::Service unpin_service("unpin", [](remote::Request& r) { unpin(r.body.get<CutId>()); });
const remote::Service await_service("await leftovers", [](remote::Request&) { await_leftovers(); });

// One node's snapshot is a cut by itself.
const remote::Service pin_alone_service("pin alone", [](remote::Request& request) {
  const auto cut = request.body.get<CutId>();
  await_commits(request.body.get<CommitsInFlight>(), NIL);
  while (pin(cut).blocked) await_leftovers();
});

// The nodes on which a leftover is in the way.
pg::Vector<NodeId> pin_all(CutId cut, std::span<const NodeId> nodes) {
  pg::Vector<remote::Call*> calls;
  for (const NodeId node : nodes)
    calls.push_back(remote::start(node, pin_service, Access::read, bytes_of(cut)));
  pg::Vector<NodeId> blocked;
  for (size_t i = 0; i < nodes.size(); ++i) {
    const auto pinned = remote::answer_of<Pinned>(calls[i]);
    note_quiet_time(pinned.quiet_us);
    if (pinned.blocked) blocked.push_back(nodes[i]);
  }
  return blocked;
}

void cut_through_gate(CutId cut, std::span<const NodeId> nodes) {
  MemoryContext memory = pg::new_context(CurrentMemoryContext, "colocate cut");
  MemoryContext previous = MemoryContextSwitchTo(memory);
  for (const NodeId node : nodes) remote::connection_id(node);  // connecting is too slow for the gate
  for (int64 lease = kLeaseUs;; MemoryContextReset(memory)) {
    const Ticket ticket = enter_to_cut(lease);
    pg::Vector<NodeId> blocked;
    bool pinned = false;
    pg::with_cleanup(
        [&] {
          blocked = pin_all(cut, nodes);
          pinned = true;
        },
        [&] {
          if (!pinned) abandon_cut(ticket);
        });
    const bool held = leave_after_cut(ticket);
    if (held && blocked.empty()) break;
    if (!held) lease = std::min(2 * lease, kLongestLeaseUs);
    for (const NodeId node : blocked) remote::start(node, await_service, Access::read, {})->finish();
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

CutId take_cut(std::span<const NodeId> nodes) {
  const CutId cut = ++last_cut;
  if (nodes.size() > 1) {
    cut_through_gate(cut, nodes);
    return cut;
  }
  remote::Writer request;
  request.put(cut);
  request.put(commits_in_flight(nodes[0]));
  remote::start(nodes[0], pin_alone_service, Access::read, request.view())->finish();
  return cut;
}

void take_transaction_cut(std::span<const NodeId> nodes) { cut_through_gate(kTransactionCut, nodes); }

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

bool commits_are_likely() {
  return pg::steady_clock() - std::max(last_commit_seen, last_commit_at()) < kRecentUs;
}

void note_quiet_time(int64 quiet_us) {
  last_commit_seen = std::max(last_commit_seen, pg::steady_clock() - quiet_us);
}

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
