// Which table columns a statement equates, by any join, at any level.
#pragma once

#include "colocate/planner/restrictions.hpp"

namespace colocate::planner {

// The conjuncts of a query's WHERE, of all its ON clauses and of its row security conditions.
List* conditions_of(Query* query);

class ColumnClasses {
 public:
  using Leaf = Restrictions::Leaf;

  explicit ColumnClasses(const Restrictions& restrictions) { add_level(restrictions.root()); }

  bool equate_keys(const Leaf& a, const Leaf& b) const;
  bool colocated(const Leaf& a, const Leaf& b) const;

  // The pairs of their columns that are in one class.
  pg::Vector<std::pair<AttrNumber, AttrNumber>> equated(const Leaf& a, const Leaf& b) const;

 private:
  using Level = Restrictions::Level;

  // A column, or a value that columns are compared with.
  struct Member {
    const Level* level;
    int index;
    AttrNumber attnum;
    const Expr* value;
    size_t parent;
  };

  void add_level(const Level* level);
  void add_equality(const Level* level, const Node* conjunct, const Level* tested);
  void resolve(const Level* level, const Expr* expression, const catalog::KeyColumn& hashing,
               pg::Vector<size_t>& found);
  void resolve_output(const Level* level, AttrNumber output, const catalog::KeyColumn& hashing,
                      pg::Vector<size_t>& found);
  size_t add(const Member& member);
  size_t class_of(size_t member) const;
  std::optional<size_t> class_of(const Leaf& leaf, AttrNumber attnum) const;

  pg::Vector<Member> members_;
};

}  // namespace colocate::planner
