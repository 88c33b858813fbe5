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

// Whether the query uses a column of these entries whose type exists only here, like a temporary table's row.
bool uses_temporary_values(const Query* query, Relids entries);

// Whether the node is tableoid::regclass, which travels by name.
bool is_table_name(const Node* node);

// The OIDs that may differ from node to node without harm: those of names that are only compared with other
// names, or looked up in the node's catalogs.
List* node_local_oids(const void* tree);

// Whether the tree has another cast between an object's name and its OID, which a node would get wrong.
bool casts_oids(const void* tree);

// Whether the expression cannot run on a node, but has one value for the whole statement, which can be sent.
bool is_coordinator_value(Node* expression);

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
