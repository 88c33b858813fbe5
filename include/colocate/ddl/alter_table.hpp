// What ALTER TABLE needs beyond running on every node: rows that follow a new parent, values that are
// computed once, and keys that stay where they are.
#pragma once

#include "colocate/catalog/cache.hpp"
#include "colocate/ddl/command.hpp"

namespace colocate::ddl {

class Alteration {
 public:
  // On the home node, before the statement runs there. Locks the table. Null if there is no such table.
  static Alteration* prepare(const pg::Utility& utility);

  // After it has run on the home node, and before the others get `command`.
  void complete(Command& command);

  // Whether it runs functions that use tables, so that the others must take turns.
  bool depends_on_order() const { return depends_on_order_; }

  // After it has run everywhere.
  void finish() const;

 private:
  const catalog::KeyColumn* key_column(const char* name) const;
  void note_type_change(const AlterTableCmd* change);
  void note_new_column(Relation table, AttrNumber column, Command& command);
  void note_row_value(const char* column, const Node* value);
  void check_row_values() const;
  void check_key_types() const;
  void lease_sequences(Command& command) const;

  const AlterTableStmt* statement_ = nullptr;
  Oid relid_ = InvalidOid;
  int old_column_count_ = 0;
  std::span<const catalog::KeyColumn> old_key_;
  List* sequences_ = NIL;           // those that the new values draw from, once for each call
  bool values_may_differ_ = false;  // between the copies of a reference table
  bool key_values_may_change_ = false;
  bool depends_on_order_ = false;
  struct {
    const char* column = nullptr;  // one whose new values other nodes cannot compute
    const char* cause = nullptr;
  } obstacle_;
};

}  // namespace colocate::ddl
