#include "colocate/pg/writing.hpp"

#include "colocate/pg/memory.hpp"
#include "colocate/pg/nodes.hpp"

namespace colocate::pg {

List* writes_in(const Query* query) {
  List* writes = query->resultRelation > 0 ? list_of(query) : NIL;
  if (!query->hasModifyingCTE) return writes;
  for (auto* cte : each<CommonTableExpr>(query->cteList)) {
    if (node_cast<Query>(cte->ctequery)->resultRelation > 0) writes = lappend(writes, cte->ctequery);
  }
  return writes;
}

List* modify_plans(const PlannedStmt* plan) {
  List* nodes = NIL;
  for (auto* node : each<Plan>(lappend(list_copy(plan->subplans), plan->planTree))) {
    if (is<ModifyTable>(node)) nodes = lappend(nodes, node);
  }
  return nodes;
}

List* modify_nodes(const QueryDesc* statement) {
  List* nodes = is<ModifyTableState>(statement->planstate) ? list_of(statement->planstate) : NIL;
  for (auto* node : each<PlanState>(statement->estate->es_auxmodifytables)) {
    if (is<ModifyTableState>(node)) nodes = list_append_unique_ptr(nodes, node);
  }
  return nodes;
}

bool performs(const Query* write, CmdType operation) {
  for (auto* action : each<MergeAction>(write->mergeActionList)) {
    if (action->commandType == operation) return true;
  }
  return write->commandType == operation ||
         (operation == CMD_UPDATE && write->onConflict && write->onConflict->action == ONCONFLICT_UPDATE);
}

const Trigger* transition_reader(const TriggerDesc* triggers, CmdType operation, bool old_rows) {
  for (const Trigger& trigger : triggers_of(triggers)) {
    const char* name = old_rows ? trigger.tgoldtable : trigger.tgnewtable;
    if (name && is_statement_trigger(trigger) && operation_of(trigger) == operation) return &trigger;
  }
  return nullptr;
}

void finish_modifying_ctes(EState* state) {
  state->es_direction = ForwardScanDirection;
  in_context(state->es_query_cxt, [&] {
    for (auto* write : each<PlanState>(state->es_auxmodifytables)) {
      for (TupleTableSlot* row = ExecProcNode(write); !TupIsNull(row); row = ExecProcNode(write))
        ResetPerTupleExprContext(state);
    }
  });
}

void for_each_member(Oid table, const std::function<void(Relation)>& visit) {
  for (const Oid member : each<Oid>(find_all_inheritors(table, NoLock, nullptr))) {
    Relation relation = try_relation_open(member, AccessShareLock);
    if (relation == nullptr) continue;
    visit(relation);
    relation_close(relation, AccessShareLock);
  }
}

void for_each_trigger(Oid table, const std::function<void(const Trigger&)>& visit) {
  for_each_member(table, [&](Relation member) {
    for (const Trigger& trigger : triggers_of(member->trigdesc)) visit(trigger);
  });
}

ResultRelInfo* trigger_target(EState* state, Oid table) {
  for (const List* opened : {state->es_opened_result_relations, state->es_trig_target_relations}) {
    for (auto* target : each<ResultRelInfo>(opened)) {
      if (RelationGetRelid(target->ri_RelationDesc) == table && !target->ri_RootResultRelInfo) return target;
    }
  }
  auto* target = makeNode(ResultRelInfo);
  InitResultRelInfo(target, table_open(table, NoLock), 0, nullptr, state->es_instrument);
  state->es_trig_target_relations = lappend(state->es_trig_target_relations, target);
  return target;
}

Query* empty_write(Oid table, CmdType operation, Bitmapset* updated_columns) {
  ParseState* parse = make_parsestate(nullptr);
  Relation relation = table_open(table, RowExclusiveLock);
  ParseNamespaceItem* item =
      addRangeTableEntryForRelation(parse, relation, RowExclusiveLock, nullptr, false, false);
  table_close(relation, NoLock);
  auto* query = make_node<Query>();
  query->commandType = operation;
  query->rtable = parse->p_rtable;
  query->resultRelation = item->p_rtindex;
#if PG_VERSION_NUM >= 160000
  query->rteperminfos = parse->p_rteperminfos;
  item->p_perminfo->updatedCols = updated_columns;
#else
  item->p_rte->updatedCols = updated_columns;
#endif
  return query;
}

List* insert_row(EState* state, ResultRelInfo* target, TupleTableSlot* row) {
  simple_table_tuple_insert(target->ri_RelationDesc, row);
  return index_row(state, target, row);
}

List* index_row(EState* state, ResultRelInfo* target, TupleTableSlot* row) {
  if (target->ri_NumIndices == 0) return NIL;
#if PG_VERSION_NUM >= 160000
  return ExecInsertIndexTuples(target, row, state, false, false, nullptr, NIL, false);
#else
  return ExecInsertIndexTuples(target, row, state, false, false, nullptr, NIL);
#endif
}

void update_row(EState* state, ResultRelInfo* target, ItemPointer position, TupleTableSlot* row) {
#if PG_VERSION_NUM >= 160000
  TU_UpdateIndexes indexes = TU_None;
  simple_table_tuple_update(target->ri_RelationDesc, position, row, SnapshotAny, &indexes);
  if (indexes == TU_None) return;
  ExecInsertIndexTuples(target, row, state, false, false, nullptr, NIL, indexes == TU_Summarizing);
#else
  bool indexes = false;
  simple_table_tuple_update(target->ri_RelationDesc, position, row, SnapshotAny, &indexes);
  if (indexes) ExecInsertIndexTuples(target, row, state, false, false, nullptr, NIL);
#endif
}

EState* executor_state_for(const Query* query) {
  EState* state = CreateExecutorState();
#if PG_VERSION_NUM >= 180000
  ExecInitRangeTable(state, query->rtable, query->rteperminfos,
                     bms_add_range(nullptr, 1, list_length(query->rtable)));
#elif PG_VERSION_NUM >= 160000
  ExecInitRangeTable(state, query->rtable, query->rteperminfos);
#else
  ExecInitRangeTable(state, query->rtable);
#endif
  return state;
}

void release(EState* state) {
  ExecResetTupleTable(state->es_tupleTable, false);
  ExecCloseResultRelations(state);
  ExecCloseRangeTableRelations(state);
  FreeExecutorState(state);
}

}  // namespace colocate::pg
