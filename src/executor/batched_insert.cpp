#include "colocate/executor/batched_insert.hpp"

#include "colocate/pg/boundary.hpp"
#include "colocate/pg/memory.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/pg/writing.hpp"

extern "C" {
#include "executor/nodeModifyTable.h"
}

namespace colocate::executor {
namespace {

constexpr double kFewestRows = 20;
constexpr size_t kBatchRows = 1000;
constexpr size_t kBatchBytes = size_t{64} * 1024;

// AFTER ROW triggers, and so foreign keys, only run once all rows are stored.
bool triggers_allow(const TriggerDesc* triggers) {
  return triggers == nullptr ||
         !(triggers->trig_insert_before_row || triggers->trig_insert_before_statement ||
           triggers->trig_insert_after_statement || triggers->trig_insert_new_table);
}

void check_row(ResultRelInfo* target, TupleTableSlot* row, EState* state) {
  Relation table = target->ri_RelationDesc;
  const TupleConstr* constraints = RelationGetDescr(table)->constr;
  row->tts_tableOid = RelationGetRelid(table);
  if (constraints && constraints->has_generated_stored)
    ExecComputeStoredGenerated(target, state, row, CMD_INSERT);
  if (constraints) ExecConstraints(target, row, state);
  if (table->rd_rel->relispartition) ExecPartitionCheck(target, row, state, true);
}

void store(ResultRelInfo* target, std::span<TupleTableSlot*> rows, EState* state) {
  pg::in_context(GetPerTupleMemoryContext(state), [&] {
    table_multi_insert(target->ri_RelationDesc, rows.data(), static_cast<int>(rows.size()),
                       state->es_output_cid, 0, nullptr);
  });
  for (TupleTableSlot* row : rows) {
    ResetPerTupleExprContext(state);
    List* to_recheck = pg::index_row(state, target, row);
    ExecARInsertTriggers(state, target, row, to_recheck, nullptr);
    list_free(to_recheck);
  }
  state->es_processed += rows.size();
}

void insert_all(ModifyTableState* insert) {
  EState* state = insert->ps.state;
  ResultRelInfo* target = insert->resultRelInfo;
  ExecOpenIndices(target, false);
  // A private descriptor spares each slot a pin on the table's.
  TupleDesc columns = CreateTupleDescCopyConstr(RelationGetDescr(target->ri_RelationDesc));
  pg::Vector<TupleTableSlot*> batch;
  size_t count = 0;
  size_t bytes = 0;
  while (true) {
    ResetPerTupleExprContext(state);
    TupleTableSlot* source = ExecProcNode(outerPlanState(insert));
    if (TupIsNull(source)) break;
    if (count == batch.size()) {
      batch.push_back(ExecAllocTableSlot(&state->es_tupleTable, columns, &TTSOpsBufferHeapTuple));
    }
    TupleTableSlot* row = ExecCopySlot(batch[count++], source);
    check_row(target, row, state);
    bytes += ExecFetchSlotHeapTuple(row, true, nullptr)->t_len;
    if (count < kBatchRows && bytes < kBatchBytes) continue;
    store(target, {batch.data(), count}, state);
    count = bytes = 0;
  }
  if (count > 0) store(target, {batch.data(), count}, state);
}

}  // namespace

void batch_inserts(QueryDesc* statement) {
  auto* insert = pg::try_cast<ModifyTableState>(statement->planstate);
  if (insert == nullptr || insert->operation != CMD_INSERT || statement->plannedstmt->hasModifyingCTE) return;
  const auto* plan = pg::node_cast<ModifyTable>(insert->ps.plan);
  const Plan* source = outerPlan(plan);
  Relation table = insert->resultRelInfo->ri_RelationDesc;
  if (source->plan_rows < kFewestRows || !plan->canSetTag || plan->onConflictAction != ONCONFLICT_NONE ||
      plan->returningLists != NIL || plan->withCheckOptionLists != NIL ||
      table->rd_rel->relkind != RELKIND_RELATION || table->rd_tableam != GetHeapamTableAmRoutine() ||
      list_length(source->targetlist) != RelationGetNumberOfAttributes(table) ||
      !triggers_allow(insert->resultRelInfo->ri_TrigDesc)) {
    return;
  }
  ExecSetExecProcNode(&insert->ps, [](PlanState* node) -> TupleTableSlot* {
    auto* self = reinterpret_cast<ModifyTableState*>(node);
    if (!std::exchange(self->mt_done, true)) pg::boundary([&] { insert_all(self); });
    return nullptr;
  });
}

}  // namespace colocate::executor
