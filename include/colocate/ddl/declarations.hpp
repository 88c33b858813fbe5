// Placements that DDL declares: WITH (colocate.zone, colocate.key), a distributed schema, and the label in a
// dump. The functions in sql/55_declarations.sql carry them out, on the home node.
#pragma once

#include "colocate/pg/utility.hpp"

namespace colocate::ddl {

inline constexpr char kSchemaLabel[] = "colocate_schema";

// The setting colocate.distribute_new_schemas.
inline bool distribute_new_schemas = false;

struct Declaration {
  const char* zone = nullptr;
  const char* key = nullptr;

  explicit operator bool() const { return zone != nullptr || key != nullptr; }
};

// Removes our options from CREATE TABLE, CREATE TABLE AS or ALTER TABLE SET, since PostgreSQL would refuse
// them.
Declaration take_declaration(Node* statement);

// A statement that does nothing but declare a placement, and so runs on no node as it is.
bool is_only_declaration(const Node* statement);
void run_declaration(Node* statement);

// The table that this statement moves to another schema, or InvalidOid.
Oid table_changing_schema(const Node* statement);

// Call these once the statement has run on every node.
void place_new_relation(Oid relid, const Declaration& declaration);
void place_moved_table(Oid relid, Oid old_schema);
void place_new_schema(Oid schema);

// The last steps of restoring a label, for an owner. Neither moves a row.
void set_table_zone(Oid relid, const char* zone);
void finish_restore(Oid relid, const char* group_name, bool open, bool pending);

}  // namespace colocate::ddl
