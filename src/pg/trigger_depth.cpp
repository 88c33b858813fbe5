#include "colocate/pg/trigger_depth.hpp"

#include "colocate/pg/boundary.hpp"

namespace colocate::pg {
namespace {

struct Pending {
  int depth;
  const std::function<void()>& work;
  MemoryContext memory;
};

Datum go_deeper(FunctionCallInfo fcinfo) {
  const auto* pending = static_cast<Pending*>(fcinfo->flinfo->fn_extra);
  MemoryContextSwitchTo(pending->memory);
  boundary([&] { at_trigger_depth(pending->depth, pending->work); });
  return PointerGetDatum(nullptr);
}

}  // namespace

int trigger_depth() {
  FunctionCallInfoBaseData no_arguments{};
  return DatumGetInt32(pg_trigger_depth(&no_arguments));
}

// Only firing a trigger raises the depth, and a TRUNCATE trigger needs neither a table nor a row.
void at_trigger_depth(int depth, const std::function<void()>& work) {
  if (trigger_depth() >= depth) return work();
  check_stack_depth();
  Pending pending{depth, work, CurrentMemoryContext};
  Trigger trigger{.tgfoid = F_PG_TRIGGER_DEPTH,
                  .tgtype = TRIGGER_TYPE_BEFORE | TRIGGER_TYPE_TRUNCATE,
                  .tgenabled = TRIGGER_FIRES_ALWAYS};
  TriggerDesc triggers{.triggers = &trigger, .numtriggers = 1, .trig_truncate_before_statement = true};
  FmgrInfo function{
      .fn_addr = go_deeper, .fn_oid = trigger.tgfoid, .fn_stats = TRACK_FUNC_ALL, .fn_extra = &pending};
  ResultRelInfo table{.type = T_ResultRelInfo, .ri_TrigDesc = &triggers, .ri_TrigFunctions = &function};
  ExprContext context{.type = T_ExprContext, .ecxt_per_tuple_memory = CurrentMemoryContext};
  EState state{.type = T_EState, .es_per_tuple_exprcontext = &context};
  ExecBSTruncateTriggers(&state, &table);
}

}  // namespace colocate::pg
