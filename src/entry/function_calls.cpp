// create_distributed_function, and the hooks that send such calls to their key's owner.
#include "colocate/catalog/routed_functions.hpp"
#include "colocate/entry/install.hpp"
#include "colocate/entry/steps.hpp"
#include "colocate/executor/procedure_call.hpp"
#include "colocate/pg/boundary.hpp"

namespace colocate::entry {

void run_procedure(const pg::Utility& utility) {
  const auto* call = reinterpret_cast<const CallStmt*>(utility.statement());
  const bool routed =
      IsA(call, CallStmt) && catalog::active() &&
      executor::run_routed_call(call, utility.parameters, utility.context, utility.destination);
  if (!routed) utility.run();
}

void install_function_calls() { catalog::register_function_labels(); }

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
