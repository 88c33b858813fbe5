// Which rows of its tables a query needs.
//
// A column is *restricted* to some values when dropping the table's other rows would not change the query's
// result. That follows from a condition on the column, or from an equality with a restricted column, across
// joins and subqueries.
#pragma once

#include "colocate/pg/memory.hpp"
#include "colocate/planner/placement.hpp"

namespace colocate::planner {

// An expression that the analysed query does not compute: a constant, a parameter, a stable function of
// those, or a column of a query around it (varlevelsup 1 is the nearest).
struct Value {
  Expr* expression;
  bool is_array;
};

// The column equals one of these.
using Choice = pg::Vector<Value>;

// One Value per key column.
using Pin = pg::Vector<Value>;

struct Pins {
  GroupId group;
  pg::Vector<Pin> pins;  // none when the group is one node
  std::span<const catalog::KeyColumn> key;

  // Whether they name one key, whatever the parameters.
  bool single() const;

  // Whether they are worth hashing. Many keys are on every node anyway.
  bool few() const { return pins.size() <= 256; }
};

class Restrictions {
 public:
  // One query of the tree.
  struct Level {
    Query* query;
    Level* parent;
    int depth;
    int index_in_parent;          // of a subquery in FROM
    const SubLink* positive_in;   // of a subquery in `x IN (...)` that must be true
    pg::Vector<List*> conjuncts;  // by entry: those that a row must pass in order to matter
    pg::Vector<Level*> children;
  };

  struct Leaf {
    Level* level;
    int index;
    Placement placement;

    RangeTblEntry* entry() const { return pg::entry_at(level->query, index); }
  };

  // `root` is normalised. Give `positive_in` if it is the subquery of such a sublink.
  explicit Restrictions(Query* root, const SubLink* positive_in = nullptr);

  const Level* root() const { return root_; }

  // The tables and moves at all levels, and the WITH queries that are defined outside the root.
  const pg::Vector<Leaf>& leaves() const { return leaves_; }

  // Every Choice that the leaf's column `column.attnum` is restricted to, under the column's hashing.
  pg::Vector<Choice> choices(const Leaf& leaf, const catalog::KeyColumn& column) const;

  // The keys that the leaf is restricted to, or that an INSERT writes to it.
  std::optional<Pins> pins(const Leaf& leaf) const;

  // The keys of all leaves on nodes, if they are in one group and each has pins.
  std::optional<Pins> pins() const;

 private:
  Level* add_level(Query* query, Level* parent, int index_in_parent, const SubLink* positive_in);
  void add_from(Level* level, const Node* item, List* conjuncts);
  std::optional<Choice> inserted_values(const Leaf& target, const catalog::KeyColumn& column) const;

  pg::Vector<Leaf> leaves_;
  const Level* root_;
};

// What an INSERT stores in a column of its target, generated and omitted columns included.
Expr* inserted_expression(const Query* insert, AttrNumber column);

// Whether the sublink is `x IN (...)`, or the like with another operator, and one of `conjuncts`.
bool is_positive_in(const SubLink* sublink, List* conjuncts);

// The pins of a query that can run whole on the owner of its keys, if they have one owner.
std::optional<Pins> route_of(Query* query);

}  // namespace colocate::planner
