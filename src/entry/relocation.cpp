// The hooks and settings of placement changes.
#include "colocate/ddl/relocation_hooks.hpp"
#include "colocate/entry/install.hpp"
#include "colocate/entry/steps.hpp"
#include "colocate/executor/ownership_filter.hpp"
#include "colocate/pg/boundary.hpp"
#include "colocate/pg/utility.hpp"
#include "colocate/relocate/blocking.hpp"
#include "colocate/relocate/groups.hpp"
#include "colocate/relocate/job_runner.hpp"
#include "colocate/relocate/locks.hpp"
#include "colocate/txn/maintenance.hpp"

extern "C" {
#include "nodes/supportnodes.h"
#include "utils/xid8.h"
}

namespace colocate::entry {
namespace {

// A utility statement takes its snapshot before it plans its query, and so before it waits at the gate.
bool utility_query_is_next = false;

// COPY has no plan to hold the gate, and takes its snapshot before it waits for any lock.
void copy_table(const CopyStmt* copy, const pg::Utility& utility) {
  const Oid relid =
      RangeVarGetRelid(copy->relation, copy->is_from ? RowExclusiveLock : AccessShareLock, true);
  executor::hold_placement(relid);
  if (!executor::any_table_may_hold_strays()) return utility.run();
  PushCopiedSnapshot(GetTransactionSnapshot());
  UpdateActiveSnapshotCommandId();
  executor::check_snapshot_follows_switch(relid, GetActiveSnapshot());
  utility.run();
  PopActiveSnapshot();
}

// It must wait before it takes its locks.
void await_rest_for(const TruncateStmt* truncate) {
  for (auto* table : pg::each<RangeVar>(truncate->relations)) {
    const Oid relid = RangeVarGetRelid(table, NoLock, true);
    if (OidIsValid(relid)) relocate::await_rest(relid);
  }
}

bool runs_one_query(const Node* statement) {
  return IsA(statement, CopyStmt) || IsA(statement, ExplainStmt) || IsA(statement, DeclareCursorStmt) ||
         IsA(statement, ExecuteStmt) || IsA(statement, CreateTableAsStmt);
}

void place_for_ddl(Oid relid, const catalog::Placement& placement) {
  const relocate::Relocation relocation{.tables = {{relid, placement}}};
  relocate::lock_for(relocation);
  relocate::carry_out(relocation);
}

void define_settings() {
  // Both names share the variable, so the one that was set last counts.
  for (const char* name : {"colocate.shard_count", "citus.shard_count"}) {
    DefineCustomIntVariable(name, "The number of shards in a new colocation group.", nullptr,
                            &relocate::default_shard_count, 32, 1, 64000, PGC_USERSET, 0, nullptr, nullptr,
                            nullptr);
  }
  DefineCustomIntVariable("colocate.relocation_rate", "How much a new job may copy or delete each second.",
                          "Zero means no limit.", &relocate::relocation_rate_kilobytes, 0, 0, INT_MAX,
                          PGC_USERSET, GUC_UNIT_KB, nullptr, nullptr, nullptr);
  DefineCustomIntVariable("colocate.switch_lock_timeout",
                          "How long a job may hold statements up while it waits for a lock.", nullptr,
                          &relocate::switch_lock_timeout, 150, 1, INT_MAX, PGC_SIGHUP, GUC_UNIT_MS, nullptr,
                          nullptr, nullptr);
}

}  // namespace

void start_after_switch(QueryDesc* query, int eflags, ExecutorStart_hook_type next) {
  if (std::exchange(utility_query_is_next, false)) executor::renew_snapshot_after_switch(query);
  next(query, eflags);
  executor::check_snapshot_follows_switch(query);
}

void run_after_switch(const pg::Utility& utility) {
  const Node* statement = utility.statement();
  if (!IsTransactionState() || !catalog::active()) return utility.run();
  if (const auto* copy = reinterpret_cast<const CopyStmt*>(statement);
      IsA(statement, CopyStmt) && copy->relation) {
    return copy_table(copy, utility);
  }
  if (const auto* truncate = pg::try_cast<TruncateStmt>(statement)) await_rest_for(truncate);
  if (!runs_one_query(statement)) return utility.run();
  utility_query_is_next = true;
  pg::with_cleanup([&] { utility.run(); }, [] { utility_query_is_next = false; });
}

void install_relocation() {
  define_settings();
  executor::install_moving_tables();
  txn::on_maintenance(relocate::resume_job);
  ddl::relocation_hooks = {.place = place_for_ddl, .await_rest = relocate::await_rest};
}

COLOCATE_FUNCTION(owns_row) { PG_RETURN_BOOL(executor::owns_row(fcinfo)); }

// Tells the planner that the filter passes every row, so that plans stay as they were.
COLOCATE_FUNCTION(owns_row_support) {
  auto* request = reinterpret_cast<Node*>(PG_GETARG_POINTER(0));
  if (!IsA(request, SupportRequestSelectivity)) PG_RETURN_POINTER(nullptr);
  reinterpret_cast<SupportRequestSelectivity*>(request)->selectivity = 1;
  PG_RETURN_POINTER(request);
}

COLOCATE_FUNCTION(own_transaction) { PG_RETURN_FULLTRANSACTIONID(GetTopFullTransactionId()); }

COLOCATE_FUNCTION(move_changed) {
  if (!CALLED_AS_TRIGGER(fcinfo)) elog(ERROR, "not called as a trigger");
  const auto& change = *reinterpret_cast<TriggerData*>(fcinfo->context);
  if (!superuser())
    aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, RelationGetRelationName(change.tg_relation));
  if (TRIGGER_FIRED_FOR_ROW(change.tg_event)) executor::invalidate_move(change);
  return PointerGetDatum(nullptr);
}

}  // namespace colocate::entry
