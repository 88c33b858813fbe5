// Aggregates a table on its nodes before it takes part in an exchange. In
//
//   SELECT t.name, sum(l.quantity) FROM line l JOIN track t USING (track_id) GROUP BY 1
//
// each node can reduce its lines to one row per track_id, and the query then sums those sums.
#pragma once

#include "colocate/planner/exchange.hpp"

namespace colocate::planner {

// `joined` is the query's join tree as placed, and the query still has the original. If grouping early is
// right and pays, makes the table a subquery whose groups need not be whole, and returns its index. The joins
// must then be placed again.
std::optional<int> group_early(const Scope& scope, const Part& joined);

}  // namespace colocate::planner
