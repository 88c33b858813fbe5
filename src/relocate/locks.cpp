#include "colocate/relocate/locks.hpp"

#include "colocate/pg/names.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/pg/storage.hpp"
#include "colocate/relocate/calls.hpp"
#include "colocate/remote/portable_tree.hpp"

extern "C" {
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
}

namespace colocate::relocate {

int switch_lock_timeout = 150;

namespace {

constexpr long kNoTimeout = 0;

void put_relations(remote::Writer& out, List* relations) {
  for (Oid relid : pg::each<Oid>(relations)) remote::put_object(out, RelationRelationId, relid);
}

void lock_before(TimestampTz deadline, Oid relid, LOCKMODE mode) {
  if (!ConditionalLockRelationOid(relid, mode))
    with_lock_deadline(deadline, [&] { LockRelationOid(relid, mode); });
}

long milliseconds_until(TimestampTz deadline) {
  return std::max(1L, TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline));
}

void lock_relations(remote::Request& request) {
  const auto mode = request.body.get<LOCKMODE>();
  const auto timeout = request.body.get<long>();
  const TimestampTz deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), timeout);
  while (!request.body.empty()) {
    const Oid relid = remote::get_object(request.body, RelationRelationId);
    if (timeout == kNoTimeout) {
      LockRelationOid(relid, mode);
    } else {
      lock_before(deadline, relid, mode);
    }
  }
}

void wait_for_lockers(remote::Request& request) {
  List* relations = NIL;
  while (!request.body.empty())
    relations = lappend_oid(relations, remote::get_object(request.body, RelationRelationId));
  pg::wait_for_lockers(relations);
}

const remote::Service kLockRelations("relocate.lock_relations", lock_relations);
const remote::Service kWaitForLockers("relocate.wait_for_lockers", wait_for_lockers);

void lock_on(std::span<const NodeId> nodes, List* relations, LOCKMODE mode, long timeout) {
  remote::Writer request;
  request.put(mode);
  request.put(timeout);
  put_relations(request, relations);
  call_all(nodes, kLockRelations, remote::Access::write, request);
}

}  // namespace

void lock_everywhere(List* relations, LOCKMODE mode) {
  if (relations == NIL) return;
  lock_on(catalog::node_ids().first(1), relations, mode, kNoTimeout);
  lock_on(catalog::node_ids().subspan(1), relations, mode, kNoTimeout);
}

void lock_by(TimestampTz deadline, std::span<const NodeId> nodes, List* relations, LOCKMODE mode) {
  lock_on(nodes, relations, mode, milliseconds_until(deadline));
}

void lock_unless_held_up(Oid relid, LOCKMODE mode) {
  lock_before(TimestampTzPlusMilliseconds(GetCurrentTimestamp(), 3 * DeadlockTimeout), relid, mode);
}

void wait_for_users(std::span<const NodeId> nodes, List* relations) {
  remote::Writer request;
  put_relations(request, relations);
  call_all(nodes, kWaitForLockers, remote::Access::read, request);
}

int limit_lock_waits(TimestampTz deadline) {
  const int settings = NewGUCNestLevel();
  const auto set = [](const char* name, long milliseconds) {
    set_config_option(name, pg::to_text(milliseconds), PGC_SUSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
                      false);
  };
  set("lock_timeout", milliseconds_until(deadline));
  // The deadlock check is also what asks autovacuum to give way.
  set("deadlock_timeout", milliseconds_until(deadline) / 3 + 1);
  return settings;
}

long lock_patience(int failures) {
  constexpr long kFirstMilliseconds = 50;
  // A job that never gets its turn is the reason to raise the setting.
  if (MyBgworkerEntry && std::exchange(ConfigReloadPending, 0)) ProcessConfigFile(PGC_SIGHUP);
  return std::min<long>(switch_lock_timeout, kFirstMilliseconds << std::min(failures, 20));
}

void sleep_for(long milliseconds) {
  const TimestampTz end = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), milliseconds);
  do {
    WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, milliseconds_until(end),
              PG_WAIT_EXTENSION);
    ResetLatch(MyLatch);
    CHECK_FOR_INTERRUPTS();
  } while (GetCurrentTimestamp() < end);
}

}  // namespace colocate::relocate
