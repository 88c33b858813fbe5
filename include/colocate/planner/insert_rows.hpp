// Rewrites of the rows that an INSERT stores.
#pragma once

#include "colocate/planner/joins.hpp"

namespace colocate::planner {

// Makes the INSERT read its columns from a subquery, its last range-table entry, and returns that.
Query* separate_source(Query* insert);

// Gives the rows of that entry, once it is placed, a column that numbers them.
Var* number_rows(Query* insert, int index);

// Serial and identity columns would bring rows that are on nodes to the coordinator. The first takes them out
// if it may, and the second adds them to the placed entry.
List* take_serials(const Scope& scope, const Placement& target);
void add_serials(Query* insert, int index, List* serials);

// Makes the rows pass through the table's BEFORE triggers on the coordinator.
void fire_triggers_early(Query* insert);

}  // namespace colocate::planner
