// A custom scan whose state is a C++ object.
#pragma once

#include "colocate/pg/boundary.hpp"
#include "colocate/pg/memory.hpp"
#include "colocate/pg/nodes.hpp"

namespace colocate::pg {

// `State` has a `kName`, a constructor from (CustomScanState*, eflags), and the members next, rescan, end and
// explain. next gives a virtual slot with the scan's columns, or null; quals and projection are applied here.
template <class State>
class CustomScanOf {
 public:
  static CustomScan* make_plan() {
    auto* plan = make_node<CustomScan>();
    plan->methods = &kPlanMethods;
    return plan;
  }

  static bool made(const CustomScan* plan) { return plan->methods == &kPlanMethods; }

 private:
  struct Instance {
    CustomScanState base;
    State* state;
  };

  static State& state_of(CustomScanState* node) { return *reinterpret_cast<Instance*>(node)->state; }

  static Node* create(CustomScan* /*plan*/) {
    auto* instance = make<Instance>();
    NodeSetTag(instance, T_CustomScanState);
    instance->base.methods = &kExecMethods;
    return as_node(instance);
  }

  static TupleTableSlot* next(CustomScanState* node) {
    PlanState& plan = node->ss.ps;
    while (true) {
      ResetExprContext(plan.ps_ExprContext);
      TupleTableSlot* row = state_of(node).next();
      if (row == nullptr) return nullptr;
      plan.ps_ExprContext->ecxt_scantuple = row;
      if (ExecQual(plan.qual, plan.ps_ExprContext))
        return plan.ps_ProjInfo ? ExecProject(plan.ps_ProjInfo) : row;
      InstrCountFiltered1(node, 1);
      CHECK_FOR_INTERRUPTS();
    }
  }

  static constexpr CustomScanMethods kPlanMethods{.CustomName = State::kName,
                                                  .CreateCustomScanState = create};
  static constexpr CustomExecMethods kExecMethods{
      .CustomName = State::kName,
      .BeginCustomScan =
          [](CustomScanState* node, EState*, int eflags) {
            boundary([&] { reinterpret_cast<Instance*>(node)->state = make<State>(node, eflags); });
          },
      .ExecCustomScan = [](CustomScanState* node) { return boundary([&] { return next(node); }); },
      .EndCustomScan = [](CustomScanState* node) { boundary([&] { state_of(node).end(); }); },
      .ReScanCustomScan = [](CustomScanState* node) { boundary([&] { state_of(node).rescan(); }); },
      .ExplainCustomScan =
          [](CustomScanState* node, List* ancestors, ExplainState* out) {
            boundary([&] { state_of(node).explain(ancestors, out); });
          }};
};

// Shows the values of `from` in the virtual slot `to`, without copying what they point to.
inline TupleTableSlot* show_in(TupleTableSlot* to, TupleTableSlot* from) {
  slot_getallattrs(from);
  ExecClearTuple(to);
  std::copy_n(from->tts_values, to->tts_tupleDescriptor->natts, to->tts_values);
  std::copy_n(from->tts_isnull, to->tts_tupleDescriptor->natts, to->tts_isnull);
  return ExecStoreVirtualTuple(to);
}

}  // namespace colocate::pg
