// What a new column holds in the rows that exist already. The home node computes it once for all nodes.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::ddl {

struct FirstValue {
  const char* column;
  Oid type;  // without its domains
  NullableDatum value;
};

// The default that `statement` has filled a new column from, which a SET DEFAULT in it does not change.
Node* first_default(const AlterTableStmt* statement, Relation table, AttrNumber column);

// The value that the home node has stored for the existing rows, or else the default's value now.
FirstValue first_value(Relation table, AttrNumber column, Node* default_value);

// On another node: makes the statement's defaults give those values, through colocate.added_value.
// Returns the statement that then sets the real defaults, or null.
AlterTableStmt* use_first_values(AlterTableStmt* statement, std::span<const FirstValue> values);

}  // namespace colocate::ddl
