#include "colocate/txn/deadlock.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/core/wait_graph.hpp"
#include "colocate/pg/scan.hpp"
#include "colocate/pg/server.hpp"
#include "colocate/remote/directory.hpp"
#include "colocate/remote/frame.hpp"
#include "colocate/txn/maintenance.hpp"

extern "C" {
#include "storage/procarray.h"
}

namespace colocate::txn {
namespace {

using remote::SessionId;

struct LockWait {
  TimestampTz since;
  NodeId node;
  int32 pid;
  SessionId waiter;
  SessionId holder;
  LOCKTAG lock;
  int64 mode;

  auto key() const { return std::tuple(since, node, pid, holder); }
};

std::span<PGPROC> backends() { return {ProcGlobal->allProcs, static_cast<size_t>(MaxBackends)}; }

TimestampTz waiting_since(PGPROC& process) {
  return process.waitLock != nullptr ? static_cast<TimestampTz>(pg_atomic_read_u64(&process.waitStart)) : 0;
}

const PGPROC* leader_of(const PGPROC* process) {
  const PGPROC* leader = process->lockGroupLeader;
  return leader != nullptr ? leader : process;
}

SessionId session_of(const PGPROC* process) {
  const PGPROC* leader = leader_of(process);
  const remote::Listing& listing = remote::listing_of(leader);
  return listing.pid == leader->pid ? listing.session : SessionId{catalog::this_node(), leader->pid};
}

void serve_waits(remote::Request& request) {
  for (PGPROC& process : backends()) {
    const TimestampTz since = waiting_since(process);
    const LOCK* lock = process.waitLock;
    if (since == 0 || lock == nullptr || process.databaseId != MyDatabaseId) continue;
    LockWait wait{since,     catalog::this_node(), process.pid, session_of(&process), {},
                  lock->tag, process.waitLockMode};
    for (const Datum pid : pg::elements_of(OidFunctionCall1(F_PG_BLOCKING_PIDS, Int32GetDatum(wait.pid)))) {
      const PGPROC* holder = BackendPidGetProc(DatumGetInt32(pid));
      if (holder == nullptr || holder - ProcGlobal->allProcs >= MaxBackends) continue;
      wait.holder = session_of(holder);
      request.reply(remote::bytes_of(wait));
    }
  }
}

const remote::Service waits_service("lock waits", serve_waits);

// The newest first, in the same order on every node.
pg::Vector<LockWait> gather_waits(pg::Vector<NodeId>& nodes) {
  pg::Vector<LockWait> waits;
  std::erase_if(nodes, [&](NodeId node) {
    return !attempt([&] {
      const remote::Access access =
          node == catalog::this_node() ? remote::Access::read : remote::Access::detached;
      remote::Call* call = remote::start(node, waits_service, access, {});
      while (const auto reply = call->next()) waits.push_back(remote::Reader(*reply).get<LockWait>());
    });
  });
  std::sort(waits.begin(), waits.end(),
            [](const LockWait& a, const LockWait& b) { return a.key() > b.key(); });
  return waits;
}

// The cycles that this node must end, each beginning with the wait to end.
pg::Vector<pg::Vector<LockWait>> own_cycles(const pg::Vector<LockWait>& waits, NodeId self) {
  pg::Vector<core::Wait> graph;
  for (const LockWait& wait : waits)
    graph.push_back({std::bit_cast<int64>(wait.waiter), std::bit_cast<int64>(wait.holder)});
  pg::Vector<pg::Vector<LockWait>> cycles;
  // Oldest first, so that a session that a victim sets free is not made a victim too.
  for (size_t first = waits.size(); first-- > 0;) {
    pg::Vector<LockWait> cycle;
    cycle.reserve(waits.size());
    for (const size_t index : core::cycle_from(graph, first)) cycle.push_back(waits[index]);
    const auto elsewhere = [&](const LockWait& wait) { return wait.node != waits[first].node; };
    // PostgreSQL ends a cycle within one node, unless a session waits there for itself.
    if (cycle.size() != 1 && std::none_of(cycle.begin(), cycle.end(), elsewhere)) continue;
    for (core::Wait& edge : graph) {
      if (edge.waiter == std::bit_cast<int64>(waits[first].waiter)) edge.holder = -1;
    }
    if (waits[first].node == self) cycles.push_back(cycle);
  }
  return cycles;
}

const char* describe(std::span<const LockWait> cycle) {
  StringInfoData text;
  initStringInfo(&text);
  for (const LockWait& wait : cycle) {
    appendStringInfo(&text, "%sProcess %d of node %d waits on node %d for %s on ", text.len > 0 ? "\n" : "",
                     wait.waiter.pid, wait.waiter.node, wait.node,
                     GetLockmodeName(wait.lock.locktag_lockmethodid, static_cast<LOCKMODE>(wait.mode)));
    DescribeLockTag(&text, &wait.lock);
    appendStringInfo(&text, "; blocked by process %d of node %d.", wait.holder.pid, wait.holder.node);
  }
  return text.data;
}

// Takes the victim out of the lock's queue as PostgreSQL's own detector would, so it raises the same error.
void end_wait(const LockWait& wait, const char* cycle) {
  PGPROC* victim = BackendPidGetProc(wait.pid);
  if (victim == nullptr) return;
  const uint32 hash = LockTagHashCode(&wait.lock);
  LWLockAcquire(LockHashPartitionLock(hash), LW_EXCLUSIVE);
  const LOCK* awaited = victim->waitLock;
  const bool still_waits = awaited != nullptr && memcmp(&awaited->tag, &wait.lock, sizeof(LOCKTAG)) == 0 &&
                           victim->waitStatus == PROC_WAIT_STATUS_WAITING &&
                           waiting_since(*victim) == wait.since;
  if (still_waits) {
    remote::Listing& listing = remote::listing_of(leader_of(victim));
    strlcpy(listing.deadlock, cycle, sizeof(listing.deadlock));
    RemoveFromWaitQueue(victim, hash);
    pg_atomic_write_u64(&victim->waitStart, 0);
  }
  LWLockRelease(LockHashPartitionLock(hash));
  if (still_waits) SetLatch(&victim->procLatch);
}

}  // namespace

void each_lock_wait(void (*visit)(Oid, int64)) {
  const auto all = remote::listings();
  for (PGPROC& process : backends()) {
    const TimestampTz since = waiting_since(process);
    const Oid database = process.databaseId;
    if (since == 0) continue;
    const remote::Listing& listing = remote::listing_of(&process);
    const int64 timeout_us = int64{1000} * (listing.pid != 0 ? listing.deadlock_timeout_ms : DeadlockTimeout);
    if (std::any_of(all.begin(), all.end(),
                    [&](const remote::Listing& l) { return l.pid != 0 && l.database == database; })) {
      visit(database, pg::steady_clock() + (since + timeout_us - GetCurrentTimestamp()));
    }
  }
}

void break_deadlocks() {
  pg::Vector<NodeId> nodes;
  NodeId self = kHomeNode;
  attempt([&] {
    nodes.assign(catalog::node_ids().begin(), catalog::node_ids().end());
    self = catalog::this_node();
  });
  const pg::Vector<LockWait> earlier = gather_waits(nodes);
  if (own_cycles(earlier, self).empty()) return;
  // The nodes answer at different moments. Waits that are in both rounds were all there at once.
  pg::Vector<LockWait> waits = gather_waits(nodes);
  std::erase_if(waits, [&](const LockWait& wait) {
    return std::none_of(earlier.begin(), earlier.end(),
                        [&](const LockWait& other) { return other.key() == wait.key(); });
  });
  for (const pg::Vector<LockWait>& cycle : own_cycles(waits, self)) end_wait(cycle.front(), describe(cycle));
}

}  // namespace colocate::txn
