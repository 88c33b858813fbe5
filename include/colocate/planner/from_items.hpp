// The single items of a FROM clause: tables, subqueries, functions and LATERAL items.
#pragma once

#include "colocate/planner/exchange.hpp"

namespace colocate::planner {

// Replaces a leaf by a subquery that gives its columns under the same numbers.
void wrap_in_subquery(Query* query, int index);

// An entry that depends on no other. A subquery is placed, after taking its share of `conjuncts`.
Part place_entry(const Scope& scope, int index, List* conjuncts);

// The entries outside `item` that its LATERAL entries refer to.
Relids lateral_dependencies(const Query* query, const Node* item);

// Makes an item that depends on `outer` able to run there, moving either as needed.
void settle_dependent(const Scope& scope, Part& outer, Node* item);

// Whether `conjuncts` equate a unique key of the part, which is one table, with columns of `others`.
bool matches_one_row(const Query* query, const Part& part, Relids others, List* conjuncts);

}  // namespace colocate::planner
