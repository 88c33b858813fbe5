// The statements that mend a schema, and the words for them, shared by the check and the plan. Each statement
// ends in a semicolon.
#pragma once

#include "colocate/core/design.hpp"

namespace colocate::core::design {

std::string join(const std::vector<std::string>& parts, const std::string& separator);
std::string quote_literal(const std::string& text);
std::string column_list(const Table& table, const Columns& columns);
std::string table_list(const Schema& schema, const std::vector<TableId>& tables);  // the first few labels
std::string describe(const Index& index);                                          // "primary key album_pkey"
std::string alter_table(const Table& table, const std::string& subcommands);

// The condition that joins a child row to its parent.
std::string join_condition(const Schema& schema, TableId child, const ForeignKey& key,
                           const std::string& child_alias, const std::string& parent_alias);

std::string add_columns(const Table& table, const Columns& columns);

// Copies `parent_key` into `columns` through the foreign key, in the rows that have no value yet.
std::string fill_columns(const Schema& schema, TableId table, const Columns& columns, const ForeignKey& key,
                         const Columns& parent_key);

// Puts the distribution key first, keeping the actions that one node can still carry out.
ForeignKey widen(const Design& design, TableId table, ForeignKey key);

// What `widened` no longer does, as sentences that each start with a space.
std::string lost_behaviour(const ForeignKey& key, const ForeignKey& widened);

std::string drop_foreign_key(const Table& table, const ForeignKey& key);
std::string add_foreign_key(const Schema& schema, TableId table, const ForeignKey& key);

// `columns`, after those of the distribution key that they lack.
Columns with_key(const Design& design, TableId table, const Columns& columns);

// Replaces a unique index or constraint by one that has the distribution key. A primary key cannot hold a
// NULL, so with `null_keys` it becomes a unique constraint.
std::string widen_index(const Design& design, TableId table, const Index& index, bool null_keys = false);
std::string uniqueness_change(const Design& design, TableId table, const Index& index);

std::string create_index(const Table& table, const Columns& columns);

// The call that gives the table its target placement.
std::string place(const Design& design, TableId table);

}  // namespace colocate::core::design
