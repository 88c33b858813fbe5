#include "colocate/relocate/locks.hpp"

#include "colocate/executor/moving_tables.hpp"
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

void put_relations(remote::Writer& out, List* relations) {
  for (Oid relid : pg::each<Oid>(relations)) remote::put_object(out, RelationRelationId, relid);
}

List* get_relations(remote::Reader& in) {
  List* relations = NIL;
  while (!in.empty()) relations = lappend_oid(relations, remote::get_object(in, RelationRelationId));
  return relations;
}

List* gate(executor::Gate which) { return lappend_oid(NIL, executor::gate_relation(which)); }

void lock_before(TimestampTz deadline, Oid relid, LOCKMODE mode) {
  if (!ConditionalLockRelationOid(relid, mode))
    with_lock_deadline(deadline, [&] { LockRelationOid(relid, mode); });
}

long milliseconds_until(TimestampTz deadline) {
  return std::max(1L, TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline));
}

void lock_relations(remote::Request& request) {
  const TimestampTz deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), request.body.get<long>());
  for (Oid relid : pg::each<Oid>(get_relations(request.body)))
    lock_before(deadline, relid, AccessExclusiveLock);
}

void lock_free_relations(remote::Request& request) {
  bool locked = true;
  for (Oid relid : pg::each<Oid>(get_relations(request.body)))
    locked = locked && ConditionalLockRelationOid(relid, AccessExclusiveLock);
  reply_with(request, locked);
}

void outwait(List* relations, LOCKMODE conflicting) {
  for (const VirtualTransactionId locker : pg::lockers_of(relations, conflicting))
    VirtualXactLock(locker, true);
}

// A transaction that holds a gate only for its snapshot may let go of it before it ends, to wait for this
// job.
void outwait_gate_holders(remote::Request& /*request*/) {
  constexpr long kPollMilliseconds = 10;
  List* gates = list_concat(gate(executor::Gate::coordinators), gate(executor::Gate::fragments));
  pg::Vector<VirtualTransactionId> earlier = pg::lockers_of(gates, AccessExclusiveLock);
  outwait(gates, ExclusiveLock);
  for (;; sleep_for(kPollMilliseconds)) {
    const pg::Vector<VirtualTransactionId> present = pg::lockers_of(gates, AccessExclusiveLock);
    const auto same = [](const auto& a, const auto& b) { return VirtualTransactionIdEquals(a, b); };
    if (std::ranges::find_first_of(earlier, present, same) == earlier.end()) return;
  }
}

const remote::Service kLockRelations("relocate.lock_relations", lock_relations);
const remote::Service kLockFreeRelations("relocate.lock_free_relations", lock_free_relations);
const remote::Service kOutwaitGateHolders("relocate.outwait_gate_holders", outwait_gate_holders);
const remote::Service kOutwaitUsers("relocate.outwait_users", [](remote::Request& request) {
  outwait(get_relations(request.body), AccessExclusiveLock);
});

}  // namespace

void lock_by(TimestampTz deadline, std::span<const NodeId> nodes, List* relations) {
  remote::Writer request;
  request.put(milliseconds_until(deadline));
  put_relations(request, relations);
  call_all(nodes, kLockRelations, remote::Access::write, request);
}

bool lock_if_free(std::span<const NodeId> nodes, List* relations) {
  remote::Writer request;
  put_relations(request, relations);
  const auto lock = [&] {
    return std::ranges::all_of(nodes, [&](NodeId node) {
      return remote::answer_of<bool>(
          remote::start(node, kLockFreeRelations, remote::Access::write, request.view()));
    });
  };
  return pg::in_subtransaction(lock, [](int /*code*/) { return false; });
}

void close_gates_by(TimestampTz deadline) {
  for (const auto which : {executor::Gate::coordinators, executor::Gate::fragments})
    lock_by(deadline, catalog::node_ids(), gate(which));
}

void wait_for_gate_holders() { call_all(catalog::node_ids(), kOutwaitGateHolders, remote::Access::read, {}); }

void lock_unless_held_up(Oid relid, LOCKMODE mode) {
  lock_before(TimestampTzPlusMilliseconds(GetCurrentTimestamp(), 3 * DeadlockTimeout), relid, mode);
}

void wait_for_users(std::span<const NodeId> nodes, List* relations) {
  remote::Writer request;
  put_relations(request, relations);
  call_all(nodes, kOutwaitUsers, remote::Access::read, request);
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
