// Gives sublinks and LATERAL subqueries the rows they need where their outer rows are.
//
// A subquery runs as it is when each of its tables is restricted to the outer row's key. One that refers to
// no outer column runs once, and its result moves. In any other, each table that is not so restricted moves.
#pragma once

#include "colocate/planner/exchange.hpp"

namespace colocate::planner {

struct Subquery {
  Query* query;
  SubLink* sublink;  // null in FROM
  bool positive_in;
  bool is_join = false;  // PostgreSQL makes it a semi or anti join
};

// The sublinks of `expression`. `conjuncts` are the conditions in it that must be true.
pg::Vector<Subquery> sublinks_of(const void* expression, List* conjuncts = NIL);

// Whether the subqueries need no table moved in order to run at `outer`.
bool run_in_place(std::span<const Subquery> subqueries, const Locus& outer);

// Moves the outer rows to a subquery's tables, if that is cheaper than the reverse.
void move_outer_rows(const Scope& scope, Part& outer, std::span<const Subquery> subqueries);

// Brings the subqueries' rows to `outer`. After this the part must not move without them.
void settle(const Scope& scope, Part& outer, std::span<const Subquery> subqueries);

// Moves a leaf, whole, to wherever its query runs.
void move_leaf(Sizes& sizes, const Restrictions::Leaf& leaf);

}  // namespace colocate::planner
