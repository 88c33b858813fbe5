// Adding the distribution key to a view's joins, before the key's columns exist.
#pragma once

#include "colocate/core/design_plan.hpp"
#include "colocate/pg/memory.hpp"

namespace colocate::advisor {

class KeyJoiner {
 public:
  KeyJoiner(const core::design::Design& design, const core::design::TenantColumns& columns);

  // Marks each equality in the query's joins and filters that holds only within a tenant. Returns whether
  // there is one.
  bool mark(Query* query);

  // Turns the marks in the printed query into equalities of the keys.
  const char* fill_in(const char* sql) const;

 private:
  using TableId = core::design::TableId;

  void mark_level(Query* query, List* outer_levels);
  Node* mark_condition(Node* condition, List* levels);
  std::optional<core::design::ColumnId> column_of(const Var* var, List* levels) const;

  const core::design::Design& design_;
  const core::design::TenantColumns& columns_;
  pg::HashMap<Oid, TableId> ids_;
  pg::Vector<std::pair<TableId, TableId>> marks_;
};

}  // namespace colocate::advisor
