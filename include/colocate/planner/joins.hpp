// Orders the joins of one query level and decides where each runs.
#pragma once

#include "colocate/planner/exchange.hpp"

namespace colocate::planner {

// Rebuilds a join tree item, with `conjuncts` applied to it, so that it can run at the locus it then has.
Part place_joins(const Scope& scope, Node* item, List* conjuncts = NIL);

// Moves two parts so that a join of `type` between them can run. Returns the locus of the matching pairs.
Locus bring_together(const Scope& scope, Part& left, Part& right, JoinType type, List* conjuncts);

}  // namespace colocate::planner
