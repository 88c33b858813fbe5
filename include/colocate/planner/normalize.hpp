// Puts a query into the form that the rest of the planner reads, without changing its meaning.
#pragma once

#include "colocate/pg/query.hpp"

namespace colocate::planner {

// Returns a copy in which, at every level:
// - no Var refers to a join or carries nulling marks, and there is no RIGHT JOIN;
// - what HAVING asks of single rows is in WHERE;
// - the WITH queries that PostgreSQL would inline are inlined, and the rest are MATERIALIZED;
// - subqueries that only select and filter are merged into their parent, and the others' unread outputs are
// NULL.
Query* normalize(const Query* query);

// Inlines the SQL functions in FROM that PostgreSQL would inline, if one of them or the query reaches other
// nodes. What the result then depends on is added to `dependencies`.
void inline_table_functions(Query* query, PlannerGlobal* dependencies);

// Whether the query has a set operation other than UNION ALL.
bool compares_rows(const Query* query);

// Whether filtering the subquery's output on this column equals filtering its input on the column's source.
bool passes_filter(const Query* subquery, AttrNumber column);

// Copies into a subquery those `conjuncts` of its parent that test its columns alone.
void push_filters_into(RangeTblEntry* entry, int index, List* conjuncts);

}  // namespace colocate::planner
