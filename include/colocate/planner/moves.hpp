// Cutting a query where its rows move.
#pragma once

#include "colocate/planner/locus.hpp"
#include "colocate/planner/restrictions.hpp"

namespace colocate::planner {

// A piece of one query's join tree, with the conditions that have been applied to it.
struct Part {
  Node* tree;
  Relids entries;
  Locus locus;
  bool ordered = false;  // a sorted subquery, whose order its parent passes on

  const Part* preserved = nullptr;  // the left side, if this is a left join

  void filter(Node* conjunct);

  // The part as the whole FROM and WHERE of a query.
  FromExpr* jointree() const;
};

// Where a Part's rows are to go: to the owner of `key` in `group`.
struct Destination {
  GroupId group;
  std::span<const catalog::KeyColumn> columns;
  pg::Vector<Expr*> key;

  Locus locus() const;
};

// Marks the part as moving, and gives it the locus that it then has. Without a destination it goes to every
// node that uses it, or to the coordinator. The mark leaves the query's Vars as they are, until cut_moves.
Move* mark_move(Part& part, const std::optional<Destination>& destination);

// Marks the part as a subquery that stays where it is.
void mark_subquery(Part& part);

bool is_move_mark(const Node* condition);

// Turns every marked part, at all levels, into a subquery entry with a Move.
void cut_moves(Query* query);

// Adjusts a query that is put one level below where it stood, and leaves its WITH clause there.
void deepen(Query* query);

// Makes `query` select from a Move of its former self, whose rows are at `locus`.
Move* move_whole(Query* query, const Locus& locus);

// Likewise for a query that runs on one node with its WITH queries.
Move* move_routed(Query* query, GroupId group);

// Sends a Move's rows to the owners of its output columns `columns[i].attnum`.
void place_move(Move* move, GroupId group, std::span<const catalog::KeyColumn> columns);

// The leaf with copies of the conditions that may be applied to it alone.
Part filtered_leaf(const Restrictions::Leaf& leaf);

// Puts `part`, which was made from the leaf, in the leaf's place, and cuts it.
void replace_leaf(const Restrictions::Leaf& leaf, const Part& part);

}  // namespace colocate::planner
