#include "colocate/relocate/blocking.hpp"

#include "colocate/executor/moving_tables.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/pg/storage.hpp"
#include "colocate/relocate/job_runner.hpp"
#include "colocate/relocate/locks.hpp"
#include "colocate/relocate/sender.hpp"
#include "colocate/relocate/strays.hpp"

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

void lock_for(const Relocation& relocation) {
  const auto for_moving_tables = [&](void (*act)(Oid)) {
    AcceptInvalidationMessages();
    if (!executor::any_table_is_moving()) return;
    for (Oid relid : pg::each<Oid>(tables_that_must_rest(relocation))) {
      if (executor::is_moving(relid)) act(relid);
    }
  };
  for_moving_tables(await_rest);
  relocation.hold_metadata();
  lock_everywhere(relocation.relations(), AccessExclusiveLock);
  for_moving_tables(refuse_while_moving);
}

void carry_out(const Relocation& relocation) {
  const pg::Vector<Transfer> transfers = relocation.transfers();
  List* switched = NIL;
  for (const Transfer& transfer : transfers) {
    bool had_rows = copy_locked_rows(transfer) > 0;
    had_rows |= empty_table(total_losers(transfer), transfer.relid) > 0;
    for (const Swept& swept : delete_strays(partial_losers(transfer), transfer)) had_rows |= swept.rows > 0;
    if (had_rows) switched = lappend_oid(switched, transfer.relid);
  }
  relocation.apply();
  mark_switched(switched);
}

}  // namespace colocate::relocate
