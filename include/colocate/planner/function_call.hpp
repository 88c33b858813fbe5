// A statement that only calls a function which create_distributed_function has marked.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::planner {

// A plan that runs `SELECT f(...)` or `SELECT ... FROM f(...)` on the owner of the key argument, or null if
// the query is something else. The arguments are worked out here.
PlannedStmt* plan_function_call(const Query* query, const char* text);

}  // namespace colocate::planner
