#include "colocate/executor/batched_insert.hpp"

#include "colocate/executor/insert_buffer.hpp"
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

void insert_all(ModifyTableState* insert) {
  EState* state = insert->ps.state;
  ResultRelInfo* target = insert->resultRelInfo;
  ExecOpenIndices(target, false);
  InsertBuffer buffer(state, target, state->es_output_cid);
  const auto flush = [&] { buffer.flush([&](TupleTableSlot* row) { buffer.index_and_queue(row); }); };
  while (true) {
    ResetPerTupleExprContext(state);
    TupleTableSlot* source = ExecProcNode(outerPlanState(insert));
    if (TupIsNull(source)) break;
    check_row(target, buffer.add(source), state);
    ++state->es_processed;
    if (buffer.full()) flush();
  }
  flush();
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
