// A write that needs a guard is marked with check options that always pass. PostgreSQL carries them through
// planning, and evaluates them before it stores a row in a partition that it has only just opened.
#include "colocate/executor/write_guard.hpp"

#include "colocate/executor/held_triggers.hpp"
#include "colocate/executor/ownership_filter.hpp"
#include "colocate/executor/reference_writes.hpp"
#include "colocate/executor/row_owner.hpp"
#include "colocate/executor/stray_rows.hpp"
#include "colocate/pg/boundary.hpp"
#include "colocate/pg/memory.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/pg/registry.hpp"
#include "colocate/pg/writing.hpp"

namespace colocate::executor {
namespace {

bool assigns_key(const catalog::Table& table, const List* assignments, int target) {
  for (auto* assignment : pg::each<TargetEntry>(assignments)) {
    if (assignment->resjunk) continue;
    const auto* source = pg::try_cast<Var>(assignment->expr);
    if (source && source->varno == target && source->varattno == assignment->resno) continue;
    for (const catalog::KeyColumn& column : table.key) {
      if (column.attnum == assignment->resno) return true;
    }
  }
  return false;
}

bool has_before_row_trigger(Oid table, CmdType operation) {
  Relation relation = table_open(table, NoLock);
  const TriggerDesc* triggers = relation->trigdesc;
  const bool found = triggers && (operation == CMD_INSERT ? triggers->trig_insert_before_row
                                                          : triggers->trig_update_before_row);
  table_close(relation, NoLock);
  return found;
}

// Every other check option names a relation.
bool is_marked(const List* options) {
  return options != NIL && static_cast<WithCheckOption*>(llast(options))->relname == nullptr;
}

void mark(Query* write) {
  if (is_marked(write->withCheckOptions)) return;
  for (const WCOKind kind : {WCO_RLS_INSERT_CHECK, WCO_RLS_UPDATE_CHECK}) {
    auto* option = pg::make_node<WithCheckOption>();
    option->kind = kind;
    option->qual = pg::as_node(makeFuncExpr(pg::extension_function("guard_partition"), BOOLOID,
                                            pg::list_of(makeBoolConst(true, false)), InvalidOid, InvalidOid,
                                            COERCE_EXPLICIT_CALL));
    write->withCheckOptions = lappend(write->withCheckOptions, option);
  }
}

bool changes_rows(const ResultRelInfo& target) {
  const TriggerDesc* triggers = target.ri_TrigDesc;
  const TupleConstr* constraints = RelationGetDescr(target.ri_RelationDesc)->constr;
  return (triggers && (triggers->trig_insert_before_row || triggers->trig_update_before_row)) ||
         (constraints && constraints->has_generated_stored);
}

// A row that one partition has changed may go on to another.
bool may_change_keys(const ModifyTableState* write) {
  const Bitmapset* updated = ExecGetUpdatedCols(write->rootResultRelInfo, write->ps.state);
  for (const auto& column : catalog::table(RelationGetRelid(write->rootResultRelInfo->ri_RelationDesc)).key) {
    if (bms_is_member(column.attnum - FirstLowInvalidHeapAttributeNumber, updated)) return true;
  }
  return write->operation == CMD_MERGE ||
         std::any_of(write->resultRelInfo, write->resultRelInfo + write->mt_nrels, changes_rows);
}

struct Guard {
  EState* state;
  ResultRelInfo* root;
  RowWatcher* watcher;
  bool speculative;
  bool watches_all;  // otherwise only the partitions that can change a row by themselves
  PostponedTriggers* postponed = postponed_triggers();
  int partitions_seen = 0;

  void watch(ResultRelInfo* target) const {
    if (watches_all || changes_rows(*target)) watch_rows(target, watcher);
    keep_passing_rows_from_strays(target, speculative);
  }
};

List* guards = NIL;  // of running statements

// The writes of one statement share `reference_watcher`, so that their changes travel together.
void start_guard(ModifyTableState* write, RowWatcher*& reference_watcher) {
  ResultRelInfo* root = write->rootResultRelInfo;
  const bool is_reference =
      catalog::table(RelationGetRelid(root->ri_RelationDesc)).kind == catalog::TableKind::reference;
  if (is_reference && !reference_watcher) reference_watcher = watch_reference_table();
  RowWatcher* watcher = is_reference ? reference_watcher : watch_for_strays(write, held_strays());
  auto* guard =
      pg::make<Guard>(write->ps.state, root, watcher,
                      pg::node_cast<ModifyTable>(write->ps.plan)->onConflictAction != ONCONFLICT_NONE,
                      is_reference || may_change_keys(write));
  for (ResultRelInfo& target : std::span(write->resultRelInfo, write->mt_nrels)) {
    if (target.ri_RelationDesc->rd_rel->relkind == RELKIND_RELATION) guard->watch(&target);
  }
  // MERGE inserts into the parent of inheriting tables through a target of its own.
  if (root != write->resultRelInfo && root->ri_RelationDesc->rd_rel->relkind == RELKIND_RELATION)
    guard->watch(root);
  pg::enlist(guards, guard, CurrentMemoryContext);
}

}  // namespace

// The rows of a plain INSERT are not in doubt: the planner has sent each to the owner of its key.
bool may_stray(const Query* write) {
  const catalog::Table& table = catalog::table(pg::target_of(write));
  if (table.key.empty() || write->commandType == CMD_DELETE) return false;
  // A partition can gain a trigger without invalidating the plans for its parent.
  if (write->commandType == CMD_MERGE || has_subclass(table.relid)) return true;
  if (write->commandType == CMD_INSERT && has_before_row_trigger(table.relid, CMD_INSERT)) return true;
  if (!pg::performs(write, CMD_UPDATE)) return false;
  const List* assignments = write->onConflict ? write->onConflict->onConflictSet : write->targetList;
  return assigns_key(table, assignments, write->resultRelation) || has_generated_key(table) ||
         has_before_row_trigger(table.relid, CMD_UPDATE);
}

void guard_writes(Query* query) {
  if (catalog::nodes().size() <= 1) return;
  for (auto* write : pg::each<Query>(pg::writes_in(query))) {
    const catalog::Table& table = catalog::table(pg::target_of(write));
    if (table.kind == catalog::TableKind::reference) {
      if (catalog::this_node() != kHomeNode)
        elog(ERROR, "a reference table is written only on the home node");
      mark(write);
    } else if (may_stray(write)) {
      mark(write);
    }
  }
}

void start_guards(QueryDesc* statement) {
  if (statement->operation == CMD_SELECT && !statement->plannedstmt->hasModifyingCTE) return;
  pg::in_context(statement->estate->es_query_cxt, [&] {
    RowWatcher* reference_watcher = nullptr;
    for (auto* write : pg::each<ModifyTableState>(pg::modify_nodes(statement))) {
      if (is_marked(write->resultRelInfo->ri_WithCheckOptions)) start_guard(write, reference_watcher);
    }
  });
}

void guard_new_partitions(MemoryContext query_context) {
  for (auto* guard : pg::each<Guard>(guards)) {
    if (guard->state->es_query_cxt != query_context) continue;
    const List* partitions = guard->state->es_tuple_routing_result_relations;
    while (guard->partitions_seen < list_length(partitions)) {
      auto* partition = pg::nth<ResultRelInfo>(partitions, guard->partitions_seen++);
      if (partition->ri_RootResultRelInfo != guard->root) continue;
      pg::in_context(query_context, [&] { guard->watch(partition); });
      if (guard->postponed) guard->postponed->take_over(partition, guard->state);
    }
  }
}

void settle_guards(QueryDesc* statement) {
  for (auto* guard : pg::each<Guard>(guards)) {
    if (guard->state != statement->estate) continue;
    pg::in_context(guard->state->es_query_cxt, [&] {
      pg::finish_modifying_ctes(guard->state);
      guard->watcher->settle();
    });
  }
}

}  // namespace colocate::executor
