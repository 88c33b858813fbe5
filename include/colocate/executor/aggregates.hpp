// Aggregates split into a node half and a coordinator half.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::executor {

// Whether the aggregate has a combine function and a state that can travel. Ignores DISTINCT and ORDER BY.
bool can_split(const Aggref* aggregate);

// Whether the initial state may be counted once for each node, as 0 may in a sum and 100 may not.
bool has_neutral_start(const Aggref* aggregate);

// The node half: a copy that yields the transition state, serialised if it is internal. Either all the
// aggregates of a query level are partial, or none.
Aggref* partial_aggregate(const Aggref* aggregate);

// The coordinator half: an ordinary aggregate over `state` that gives the original's result.
Aggref* combining_aggregate(const Aggref* aggregate, Expr* state);

// After planning a fragment: makes the Agg nodes that hold partial aggregates stop at the state.
void finish_partial_aggregates(PlannedStmt* plan);

// An aggregate that spools its rows, in order, for an Input. It yields a bigint handle (NULL for no rows)
// that is valid in the same executor run. Any number of columns will do.
Aggref* collecting_aggregate(List* columns);

// The transition and final functions of colocate.combine.
Datum combine_state(FunctionCallInfo fcinfo);
Datum combine_result(FunctionCallInfo fcinfo);

// The call that `fcinfo` serves, for the functions of our aggregates. Refuses one that a user wrote.
const Aggref* planned_call(FunctionCallInfo fcinfo);

}  // namespace colocate::executor
