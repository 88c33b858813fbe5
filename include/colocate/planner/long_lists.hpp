// Long lists of alternatives, as applications write them to fetch a batch of rows.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::planner {

// Rewrites `a = 1 OR a = 2 OR ...` and `(a, b) IN ((1, 2), ...)` in WHERE to use arrays. Every node would
// otherwise plan every alternative, and each length would be another shape.
void fold_long_lists(Query* query);

// The array, if the function is unnest(array) and gives one column. Otherwise null.
Expr* unnested_array(const RangeTblFunction* function);

}  // namespace colocate::planner
