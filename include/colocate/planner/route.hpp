// Planning in two steps. The planner hook only finds the statement's shape, and returns a stub. When the
// executor starts, the parameters give the nodes, and one of the shape's plans takes the stub's place.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::planner {

// Scribbles on `query`, which the stub goes on using.
PlannedStmt* plan_by_shape(Query* query, const char* text);

// Wraps the rest of ExecutorStart, replacing a stub and its parameters.
void start_chosen_plan(QueryDesc* query, int eflags, ExecutorStart_hook_type next);

// If the running statement reads this node's own rows because it was routed here: the scan that would have
// run it on another node. Otherwise null.
const CustomScan* route_to_this_node(const QueryDesc* query);

}  // namespace colocate::planner
