// The scan that reads a fragment's input where it lies. Under a condition `column = outer value` it looks
// rows up by hash, so that a correlated subquery over an input is not quadratic.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::executor {

// For set_rel_pathlist_hook.
void use_input_scan(PlannerInfo* root, RelOptInfo* relation, const RangeTblEntry* entry);

}  // namespace colocate::executor
