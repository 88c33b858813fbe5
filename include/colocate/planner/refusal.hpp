// The one thing that the planner refuses: shuffling two large inputs that the user did not ask to shuffle.
//
// The rule looks at the query and the schema, never at sizes or at the number of nodes, so that a query fails
// on a laptop as it would in production.
#pragma once

#include "colocate/pg/query.hpp"

namespace colocate::planner {

// Raises the error if a normalised query joins two unbounded distributed inputs other than by their keys,
// and the setting does not allow that.
void refuse_repartitioning(Query* query);

// Whether a normalised query joins any two distributed tables, bounded or not, other than by their keys.
bool joins_across_nodes(Query* query);

}  // namespace colocate::planner
