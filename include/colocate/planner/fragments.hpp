// Turns the moves of a placed query into fragments and their inputs.
#pragma once

#include "colocate/planner/sizes.hpp"

namespace colocate::planner {

struct PlannedScan {
  executor::Scan* scan;
  double rows;
};

// Rewrites `query` into one that PostgreSQL can plan here. Each fragment scan becomes a call of
// colocate.fragment in FROM, whose first argument is its place in the result; the rest are its arguments.
//
// A table that is still in the wrong place is moved whole, so every query has a plan.
pg::Vector<PlannedScan> make_fragments(Sizes& sizes, Query* query);

}  // namespace colocate::planner
