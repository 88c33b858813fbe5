// Where the rows of a join or a query are.
#pragma once

#include "colocate/pg/memory.hpp"
#include "colocate/planner/placement.hpp"

namespace colocate::planner {

// Says that each row is on the owner of a token.
struct Key {
  std::span<const catalog::KeyColumn> columns;  // how it is hashed
  pg::Vector<List*> members;                    // per column, expressions that all give its value
  bool nullable = false;                        // rows that an outer join nulled it in may be anywhere

  bool has(size_t column, const void* expression) const;

  // Adds the expressions that `conjuncts` equate with its members.
  Key closed_under(List* conjuncts) const;

  // Per column, a member that uses `entries` and no others, or else one that is a value.
  std::optional<pg::Vector<Expr*>> within(Relids entries) const;
};

struct Locus {
  Site site = Site::everywhere;
  GroupId group = catalog::kHomeGroup;
  pg::Vector<Key> keys;  // on nodes; there may be none

  static Locus coordinator() { return {Site::coordinator}; }
  static Locus of_leaf(const Query* query, int index);

  bool on_nodes() const { return site == Site::nodes; }
  bool one_node() const;

  Locus closed_under(List* conjuncts) const;

  // As the nullable side of an outer join.
  Locus nulled() const;

  // Whether rows that `clauses` (SortGroupClause) put in one group are on one node.
  bool keeps_together(List* clauses, List* target_list) const;

  // As seen by a parent that has `query` as its entry `index`.
  Locus through_outputs(const Query* query, int index) const;
};

// Keys of `a` and `b` that are equal wherever `conjuncts` hold, so that matching rows share a node.
std::optional<std::pair<const Key*, const Key*>> colocation(const Locus& a, const Locus& b, List* conjuncts);

}  // namespace colocate::planner
