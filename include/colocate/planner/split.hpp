// Divides grouping, windows, DISTINCT, ORDER BY and LIMIT between the nodes and the coordinator.
#pragma once

#include "colocate/planner/pushdown.hpp"

namespace colocate::planner {

inline bool is_aggregated(const Query* query) {
  return query->hasAggs || query->groupClause != NIL || query->groupingSets != NIL || query->havingQual;
}

// `from` is the query's join tree, and is on nodes. Returns the locus of the query's rows.
Locus split_upper_part(const Scope& scope, Part& from, Order order);

// Has the nodes aggregate their own rows, and the query combine their states. False if it cannot be done.
bool split_aggregates(Query* query, const Locus& locus);

}  // namespace colocate::planner
