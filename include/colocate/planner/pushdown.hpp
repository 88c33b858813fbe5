// Decides where each part of a query runs, and marks the moves between them.
#pragma once

#include "colocate/planner/exchange.hpp"

namespace colocate::planner {

// Whether the reader of a query's rows relies on its ORDER BY.
enum class Order { kept, free };

// Rewrites a normalised query that refers to no outer column, so that it gives its rows when it runs at the
// returned locus. The keys of the locus are in terms of the query's own entries.
Locus place_query(Sizes& sizes, Query* query, Order order);

// Likewise, but so that it runs on the coordinator.
void place_on_coordinator(Sizes& sizes, Query* query);

// A SELECT's expressions outside FROM and WHERE.
List* upper_expressions(Query* query);

}  // namespace colocate::planner
