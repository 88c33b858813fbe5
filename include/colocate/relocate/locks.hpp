// The locks of a relocation, on all nodes.
#pragma once

#include "colocate/core/placement_map.hpp"
#include "colocate/pg/subtransaction.hpp"

namespace colocate::relocate {

extern int switch_lock_timeout;

// Locks the relations (OIDs) exclusively on all of `nodes` at once. Raises lock_not_available at `deadline`.
void lock_by(TimestampTz deadline, std::span<const NodeId> nodes, List* relations);

// Locks them all exclusively, or none. It waits for nobody, so it can make no deadlock.
bool lock_if_free(std::span<const NodeId> nodes, List* relations);

// Keeps statements off the moving tables, on every node, until the transaction ends. Fails as lock_by does.
void close_gates_by(TimestampTz deadline);

// Waits for the transactions that would now keep the gates from closing. Blocks nobody.
void wait_for_gate_holders();

// Locks a relation here for a part of a job. The job holds a weaker lock in another backend, so a DDL command
// that is queued between the two would wait for ever, unseen by the deadlock detector. This gives up instead.
void lock_unless_held_up(Oid relid, LOCKMODE mode);

// Waits for the transactions that now have any of the relations locked, on `nodes`. Blocks nobody.
void wait_for_users(std::span<const NodeId> nodes, List* relations);

void sleep_for(long milliseconds);

// Sets the lock timeout until the returned nest level of settings ends.
int limit_lock_waits(TimestampTz deadline);

template <class Work>
void with_lock_deadline(TimestampTz deadline, Work&& work) {
  const int settings = limit_lock_waits(deadline);
  work();
  AtEOXact_GUC(true, settings);
}

long lock_patience(int failures);

// Waiting for the present users keeps one long transaction from causing attempt after attempt. But where long
// transactions follow each other, it puts every attempt at the start of the next, so it gets rarer.
inline bool should_wait_for_users(int failures) {
  return failures < 2 || std::has_single_bit(static_cast<unsigned>(failures));
}

// Tries `lock(deadline)`, for a time that grows with the earlier `failures` up to the setting. Others queue
// behind the attempt, so if it fails it releases what it got and pauses for them to catch up.
template <class Lock>
bool try_briefly(int failures, Lock&& lock) {
  const long patience = lock_patience(failures);
  const bool locked = pg::in_subtransaction(
      [&] {
        lock(TimestampTzPlusMilliseconds(GetCurrentTimestamp(), patience));
        return true;
      },
      [](int code) { return code == ERRCODE_LOCK_NOT_AVAILABLE || code == ERRCODE_T_R_DEADLOCK_DETECTED; });
  if (!locked) sleep_for(patience + random() % (2 * patience));
  return locked;
}

}  // namespace colocate::relocate
