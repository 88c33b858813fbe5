#include "colocate/relocate/blocking.hpp"

#include "colocate/ddl/table_locks.hpp"
#include "colocate/executor/moving_tables.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/pg/storage.hpp"
#include "colocate/relocate/job_runner.hpp"
#include "colocate/relocate/locks.hpp"
#include "colocate/relocate/sender.hpp"
#include "colocate/relocate/strays.hpp"
#include "colocate/txn/injection.hpp"

namespace colocate::relocate {
namespace {

[[noreturn]] void refuse_while_moving(Oid relid) {
  ereport(
      ERROR, errcode(ERRCODE_OBJECT_IN_USE), errmsg("rows of \"%s\" are being moved", get_rel_name(relid)),
      errdetail("This transaction cannot wait for the job, which may be waiting for it."),
      errhint("Run the command first in its transaction, or after the job has ended: see colocate.jobs."));
  pg_unreachable();
}

bool would_hold_up_job(List* moving) {
  for (Oid relid : pg::each<Oid>(moving)) {
    if (pg::is_locked_by_me(relid)) return true;
  }
  return executor::holds_gate() ||
         pg::is_locked_by_me(catalog::metadata_relation("catalog_node"), ExclusiveLock);
}

// A table that joins a group relies on its map, so that group's tables count too.
List* tables_that_must_rest(const Relocation& relocation) {
  List* tables = relocation.relations();
  if (relocation.group) tables = list_concat(tables, catalog::tables_in(relocation.group->id));
  for (const TableChange& change : relocation.tables) {
    if (change.to.group != catalog::kHomeGroup) {
      tables = list_concat(tables, catalog::tables_in(change.to.group));
    }
  }
  return tables;
}

// Building the indexes afterwards is quicker, but keeps the sessions on those nodes from reading the table.
bool lock_first_receivers(const Transfer& transfer) {
  const pg::Vector<NodeId> nodes = total_losers(transfer.reversed());
  return !contains(nodes, kHomeNode) && lock_if_free(nodes, lappend_oid(NIL, transfer.relid));
}

// Queueing for the lock would be a deadlock with any reader that goes on to write, and it might be the
// victim.
bool shut_out_readers(List* relations, TimestampTz copy_began) {
  constexpr long kPollMilliseconds = 2;
  const TimestampTz now = GetCurrentTimestamp();
  const TimestampTz deadline = TimestampTzPlusMilliseconds(
      now, std::max<long>(switch_lock_timeout, TimestampDifferenceMilliseconds(copy_began, now) / 4));
  while (!lock_if_free(catalog::node_ids(), relations)) {
    if (GetCurrentTimestamp() > deadline) return false;
    sleep_for(kPollMilliseconds);
  }
  return true;
}

}  // namespace

void await_rest(Oid relid) {
  for (AcceptInvalidationMessages(); executor::any_table_is_moving(); AcceptInvalidationMessages()) {
    List* moving = executor::moving_tables();
    if (OidIsValid(relid) && !list_member_oid(moving, relid)) return;
    if (would_hold_up_job(moving)) refuse_while_moving(OidIsValid(relid) ? relid : linitial_oid(moving));
    list_free(moving);
    await_runner();
  }
}

void lock_for(const Relocation& relocation, Readers readers) {
  const auto for_moving_tables = [&](void (*act)(Oid)) {
    AcceptInvalidationMessages();
    if (!executor::any_table_is_moving()) return;
    for (Oid relid : pg::each<Oid>(tables_that_must_rest(relocation))) {
      if (executor::is_moving(relid)) act(relid);
    }
  };
  for_moving_tables(await_rest);
  relocation.hold_metadata();
  ddl::lock_everywhere(relocation.relations(),
                       readers == Readers::go_on ? ExclusiveLock : AccessExclusiveLock);
  for_moving_tables(refuse_while_moving);
}

bool carry_out(const Relocation& relocation, Readers readers) {
  const TimestampTz began = GetCurrentTimestamp();
  const pg::Vector<Transfer> transfers = relocation.transfers();
  List* switched = NIL;
  for (const Transfer& transfer : transfers) {
    bool had_rows =
        copy_locked_rows(transfer, readers == Readers::wait || lock_first_receivers(transfer)) > 0;
    for (const Swept& swept : delete_strays(partial_losers(transfer), transfer)) had_rows |= swept.rows > 0;
    if (had_rows) switched = lappend_oid(switched, transfer.relid);
  }
  txn::injection_point("copied");
  if (readers == Readers::go_on && !shut_out_readers(relocation.relations(), began)) return false;
  for (const Transfer& transfer : transfers) {
    if (empty_table(total_losers(transfer), transfer.relid) > 0)
      switched = list_append_unique_oid(switched, transfer.relid);
  }
  relocation.apply();
  mark_switched(switched);
  return true;
}

}  // namespace colocate::relocate
