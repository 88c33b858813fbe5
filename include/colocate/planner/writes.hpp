// INSERT, UPDATE, DELETE and MERGE run where their table's rows are. Whatever else they read comes to them,
// so row locks and rechecks are PostgreSQL's own.
#pragma once

#include "colocate/planner/pushdown.hpp"

namespace colocate::planner {

// Like place_query. A write on nodes becomes a SELECT from its fragment, so the locus is the coordinator.
Locus place_write(Sizes& sizes, Query* query);

}  // namespace colocate::planner
