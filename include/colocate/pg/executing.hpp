// Plans and the executor across versions.
#pragma once

#include "colocate/pg/nodes.hpp"

namespace colocate::pg {

// Runs a started statement until its rows or its receiver give out.
inline void run_to_end(QueryDesc* query) {
#if PG_VERSION_NUM >= 180000
  ExecutorRun(query, ForwardScanDirection, 0);
#else
  ExecutorRun(query, ForwardScanDirection, 0, true);
#endif
}

// The children of a plan node other than its left and right one.
inline List* further_children(const Plan* plan) {
  switch (nodeTag(plan)) {
    case T_Append: return reinterpret_cast<const Append*>(plan)->appendplans;
    case T_MergeAppend: return reinterpret_cast<const MergeAppend*>(plan)->mergeplans;
    case T_BitmapAnd: return reinterpret_cast<const BitmapAnd*>(plan)->bitmapplans;
    case T_BitmapOr: return reinterpret_cast<const BitmapOr*>(plan)->bitmapplans;
    case T_SubqueryScan: return list_of(reinterpret_cast<const SubqueryScan*>(plan)->subplan);
    case T_CustomScan: return reinterpret_cast<const CustomScan*>(plan)->custom_plans;
    default: return NIL;
  }
}

// Calls `visit(node)` on every plan node of type T, in subplans too.
template <class T, class Visit>
void for_each_plan(const PlannedStmt* statement, Visit&& visit) {
  List* plans = lappend(list_copy(statement->subplans), statement->planTree);
  for (auto* plan : each<Plan>(plans)) {
    if (plan == nullptr) continue;
    if (auto* match = try_cast<T>(plan)) visit(match);
    plans = list_concat(lappend(lappend(plans, plan->lefttree), plan->righttree), further_children(plan));
  }
}

// Calls `visit(slot)` on every row of a tuplestore, from its start.
template <class Visit>
void for_each_row(Tuplestorestate* rows, TupleDesc columns, Visit&& visit) {
  TupleTableSlot* row = MakeSingleTupleTableSlot(columns, &TTSOpsMinimalTuple);
  tuplestore_rescan(rows);
  while (tuplestore_gettupleslot(rows, true, false, row)) {
    CHECK_FOR_INTERRUPTS();
    visit(row);
  }
  ExecDropSingleTupleTableSlot(row);
}

// A DestReceiver that calls `receive(slot)`, which returns whether to go on.
template <class Receive>
class RowReceiver : public DestReceiver {
 public:
  explicit RowReceiver(Receive receive) : DestReceiver(*None_Receiver), receive_(receive) {
    receiveSlot = [](TupleTableSlot* row, DestReceiver* self) {
      return static_cast<RowReceiver*>(self)->receive_(row);
    };
  }

 private:
  Receive receive_;
};

}  // namespace colocate::pg
