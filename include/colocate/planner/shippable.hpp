// Which expressions mean the same on any node.
#pragma once

#include "colocate/pg/query.hpp"

namespace colocate::planner {

// Whether every expression in the tree can run on a node. Tables are not judged, nor what is inside a Move.
// Row security conditions stay with their table, wherever that is read.
bool is_routable(const void* tree);

// Whether it can also run on several nodes at once, which a volatile function that uses tables cannot.
bool is_shippable(const void* tree);

// Like is_shippable, but leaving out the sublinks that run once, since they can run elsewhere.
bool is_shippable_around_sublinks(const void* expression);

// Whether the query has a VALUES list in FROM, at any level, that is cheaper to treat as rows than as a tree.
bool has_many_values(const Query* query);
bool has_many_values(const RangeTblEntry* entry);

// Whether the query, which reads only reference tables, gives the same rows on every node.
bool is_repeatable(const Query* query);

// Whether the tree refers to a column of a query around it. For an expression, its own level counts.
bool is_correlated(const void* tree);

// Whether the query refers to a WITH query of the `levels` queries around it.
bool uses_outer_cte(const Query* query, int levels = std::numeric_limits<int>::max());

}  // namespace colocate::planner
