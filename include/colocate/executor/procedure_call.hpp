// A CALL that runs whole on the node that owns its key argument.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::executor {

// Runs the call and returns true if its procedure is routed; otherwise does nothing.
bool run_routed_call(const CallStmt* call, ParamListInfo parameters, ProcessUtilityContext context,
                     DestReceiver* client);

// The same call, with each argument worked out once.
FuncExpr* with_values(const FuncExpr* call, ParamListInfo parameters);

}  // namespace colocate::executor
