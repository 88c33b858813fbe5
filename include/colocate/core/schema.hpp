// A database's tables as the design rules see them. A field named `sql` is ready to stand in a statement.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "colocate/core/placement_map.hpp"

namespace colocate::core::design {

using TableId = size_t;               // an index into Schema
using Columns = std::vector<size_t>;  // indexes into Table::columns

struct Column {
  std::string name;
  std::string sql;
  std::string type_sql;  // with its collation
  uint32_t hash_family = 0;
  bool not_null = false;
  std::string placeholder_sql;  // a value that is unlikely to be a tenant, if the type has one
  bool added = false;           // proposed by the design, and not in the database yet
};

// The partition or inheritance child that has a key of its own. Empty for the table itself.
struct Member {
  std::string schema_sql;
  std::string sql;
};

struct Index {
  enum class Kind { plain, unique_index, unique, primary, exclusion };
  static constexpr size_t kExpression = SIZE_MAX;

  Kind kind = Kind::plain;
  std::string name_sql;
  Columns columns;
  std::string definition_sql;  // of the constraint, or else the CREATE INDEX; empty for a plain index
  bool serves_lookups = true;  // valid, and covers every row
  bool is_replica_identity = false;
  std::string extras_sql;  // statements that give it back its comments, options and CLUSTER mark
  Member member;
};

enum class Action { no_action, forbid, cascade, set_null, set_default };  // forbid is RESTRICT

struct ForeignKey {
  std::string name_sql;
  TableId parent = 0;
  Columns columns;
  Columns referenced;
  Action on_update = Action::no_action;
  Action on_delete = Action::no_action;
  Columns set_on_delete;  // empty for all
  bool match_full = false;
  bool deferrable = false;
  bool deferred = false;
  bool validated = true;
  std::string extras_sql;  // the statement that gives it back its comment
  Member member;
  std::vector<ForeignKey> repeats;  // the same key on further members
  bool binds_all_members = true;
};

// The triggers and rules of a table, or of one of its partitions, that an UPDATE would fire.
struct Reaction {
  std::string disable_sql;
  std::string enable_sql;
};

enum class Placement { home, reference, distributed };

struct Table {
  uint32_t oid = 0;
  std::string name;   // without its schema
  std::string label;  // for messages
  std::string schema_sql;
  std::string sql;
  std::vector<Column> columns;
  std::vector<Index> indexes;
  std::vector<ForeignKey> foreign_keys;
  std::vector<Reaction> reactions;
  int64_t bytes = 0;
  bool has_replica_identity = true;
  bool has_row_security = false;

  Placement placement = Placement::home;
  bool pending = false;  // the placement is asked for, and the rows are still on the home node
  Columns key;
  GroupId group = 0;
};

// Sorted by name, so that equal schemas get equal advice.
using Schema = std::vector<Table>;

}  // namespace colocate::core::design
