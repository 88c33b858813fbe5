// FOR UPDATE with a LIMIT over several nodes. If each node locked its own first rows, a job queue's other
// workers would skip, or wait for, rows that nobody took.
#pragma once

#include "colocate/planner/sizes.hpp"

namespace colocate::planner {

// Rewrites such a query to list its candidates unlocked and in order, and to lock them one by one, by
// primary key, until the limit is met. False, with nothing changed, for any other query.
bool lock_rows_late(Sizes& sizes, Query* query);

}  // namespace colocate::planner
