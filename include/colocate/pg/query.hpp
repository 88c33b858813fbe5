// Building and rearranging Query trees, across versions.
#pragma once

#include "colocate/pg/walk.hpp"

namespace colocate::pg {

inline RangeTblEntry* entry_at(const Query* query, int index) { return rt_fetch(index, query->rtable); }

// SELECT with no columns and no FROM.
Query* empty_select();

RangeTblRef* reference_to(int index);

// An entry that stands for nothing, for keeping the numbers of the entries after it.
RangeTblEntry* unused_entry();
void drop_entry(Query* query, int index);
void drop_entries(Query* query, Relids entries);

// Appends `subquery` to the range table, but not to FROM. Returns its index.
int add_subquery(Query* query, Query* subquery, const char* alias);

// Turns `entry` into one for `subquery`, keeping its names.
void become_subquery(RangeTblEntry* entry, Query* subquery);

// Appends an output column and returns its number.
AttrNumber add_output(Query* query, const void* expression, const char* name = "?column?");

// The entries of the target list, or of RETURNING, that are not junk.
List* outputs_of(const Query* query);

// A Var for each column of the entry, and a NULL for each dropped one.
List* columns_of(RangeTblEntry* entry, int index);

// A Var for each column of the entry's primary key, if it is a table that has one.
List* primary_key_of(const Query* query, int index);

// `left = right` for two expressions of one type, by its default equality.
Node* same_value(Expr* left, Expr* right);

// The distinct user columns of entry `index` that the query uses, other than by the Vars in `except`.
List* columns_used(const Query* query, int index, const void* except = nullptr);

Const* bigint_constant(int64 value);

// A parameter with the type and collation of `expression`.
Param* parameter_like(const void* expression, ParamKind kind, int number);

// Makes `query` select every column of `subquery`, and nothing else. Only its WITH clause stays.
RangeTblEntry* select_all_from(Query* query, Query* subquery, const char* alias);

// The two queries must have columns of the same types, and use no outer query.
Query* union_all(Query* left, Query* right);

Node* make_sublink(SubLinkType type, Query* subquery, Node* test = nullptr);

// The terms of an AND, as a flat list.
List* conjuncts_of(const void* condition);
Node* conjunction(List* conjuncts);

// The entries of the expression's own level that it refers to, from within subqueries too.
Relids entries_used(const void* expression);

// The entries under a node of the join tree, joins left out.
Relids entries_under(const void* from_item);

// Appends the range table of `from` to that of `to`. The caller renumbers the references.
void append_entries(Query* to, const Query* from);

// Gives `to` copies of the entries of `from` that are in `keep`, under the same numbers.
void copy_entries(Query* to, const Query* from, Relids keep);

// A quick test for whether for_each_subquery would find any.
bool has_subqueries(const Query* query);

// Calls `visit(subquery)` for the queries directly inside this one: in FROM, in WITH and in sublinks.
template <class Visit>
void for_each_subquery(const Query* query, Visit&& visit) {
  walk(query, [&](Node* node, int depth) {
    if (depth == 0) return Step::descend;
    visit(node_cast<Query>(node));
    return Step::skip;
  });
}

// Calls `visit(sublink)` for the sublinks of the expression's own level.
template <class Visit>
void for_each_sublink(const void* expression, Visit&& visit) {
  walk(expression, [&](Node* node, int) {
    if (auto* sublink = try_cast<SubLink>(node)) visit(sublink);
    return is<Query>(node) ? Step::skip : Step::descend;
  });
}

// The columns that an UPDATE, or ON CONFLICT, assigns, offset by FirstLowInvalidHeapAttributeNumber.
const Bitmapset* updated_columns(const Query* query);

// Replaces references to joins' columns, in this level, by what they stand for.
void flatten_join_aliases(Query* query);

// The expressions of PostgreSQL 18's grouping entry, or null where the target list holds them.
List** grouping_expressions(Query* query);

Node** merge_condition(Query* merge);
List* unmatched_source_actions(const Query* merge);  // those that do something
bool acts_on_unmatched_target(const Query* merge);

}  // namespace colocate::pg
