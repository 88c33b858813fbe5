// create_distributed_function, and the hooks that send such calls to their key's owner.
#include "colocate/catalog/routed_functions.hpp"
#include "colocate/entry/install.hpp"
#include "colocate/executor/procedure_call.hpp"
#include "colocate/pg/boundary.hpp"

namespace colocate::entry {
namespace {

ProcessUtility_hook_type next_utility = nullptr;

void process_utility(PlannedStmt* plan, const char* text, bool read_only, ProcessUtilityContext context,
                     ParamListInfo parameters, QueryEnvironment* environment, DestReceiver* client,
                     QueryCompletion* completion) {
  const auto run_routed = [&] {
    const auto* call = reinterpret_cast<const CallStmt*>(plan->utilityStmt);
    return catalog::active() && executor::run_routed_call(call, parameters, context, client);
  };
  if (IsA(plan->utilityStmt, CallStmt) && pg::boundary(run_routed)) return;
  (next_utility ? next_utility : standard_ProcessUtility)(plan, text, read_only, context, parameters,
                                                          environment, client, completion);
}

}  // namespace

void install_function_calls() {
  catalog::register_function_labels();
  next_utility = std::exchange(ProcessUtility_hook, process_utility);
}

COLOCATE_FUNCTION(create_distributed_function) {
  if (PG_ARGISNULL(0))
    ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("function_name cannot be NULL"));
  const char* argument = PG_ARGISNULL(1) ? nullptr : text_to_cstring(PG_GETARG_TEXT_PP(1));
  const char* table = PG_ARGISNULL(2) ? "default" : text_to_cstring(PG_GETARG_TEXT_PP(2));
  const Oid relid = pg_strcasecmp(table, "default") == 0
                        ? InvalidOid
                        : DatumGetObjectId(DirectFunctionCall1(regclassin, CStringGetDatum(table)));
  catalog::route_function(PG_GETARG_OID(0), argument, relid);
  PG_RETURN_VOID();
}

}  // namespace colocate::entry
