// How far a statement would reach if the tables were placed otherwise.
#pragma once

#include "colocate/planner/placement.hpp"

namespace colocate::planner {

enum class Reach { one_node, all_nodes, exchange };

// `query` is rewritten. Its parameters need no values.
Reach classify(const Query* query, const ImaginedTables& tables);

}  // namespace colocate::planner
