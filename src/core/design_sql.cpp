#include "colocate/core/design_sql.hpp"

namespace colocate::core::design {
namespace {

const char* action_sql(Action action) {
  switch (action) {
    case Action::forbid: return "RESTRICT";
    case Action::cascade: return "CASCADE";
    case Action::set_null: return "SET NULL";
    case Action::set_default: return "SET DEFAULT";
    default: return "NO ACTION";
  }
}

bool overwrites(Action action) { return action == Action::set_null || action == Action::set_default; }

// Just past the parenthesis that opens the column list. Quoted names may hold parentheses.
size_t column_list_start(const std::string& definition) {
  bool quoted = false;
  size_t at = 0;
  for (; at < definition.size() && (quoted || definition[at] != '('); ++at) quoted ^= definition[at] == '"';
  return at + 1;
}

Columns missing_from(const Columns& columns, Columns key) {
  std::erase_if(key, [&](size_t column) { return contains(columns, column); });
  return key;
}

std::string alter_member(const Table& table, const Member& member, const std::string& subcommands) {
  return "ALTER TABLE " + (member.sql.empty() ? table.sql : member.sql) + " " + subcommands + ";";
}

// The distribution functions take one name as it is, and several as a list of identifiers.
std::string key_argument(const Table& table, const Columns& key) {
  if (key.empty()) return "NULL";
  return quote_literal(key.size() == 1 ? table.columns[key.front()].name : column_list(table, key));
}

}  // namespace

std::string join(const std::vector<std::string>& parts, const std::string& separator) {
  std::string text;
  for (const std::string& part : parts) text += (&part == parts.data() ? "" : separator) + part;
  return text;
}

std::string quote_literal(const std::string& text) {
  std::string quoted = text.find('\\') == std::string::npos ? "'" : "E'";
  for (char c : text) quoted.append(c == '\'' || c == '\\' ? 2 : 1, c);
  return quoted + '\'';
}

std::string column_list(const Table& table, const Columns& columns) {
  std::vector<std::string> names;
  for (size_t column : columns) {
    names.push_back(column == Index::kExpression ? "an expression" : table.columns[column].sql);
  }
  return join(names, ", ");
}

std::string table_list(const Schema& schema, const std::vector<TableId>& tables) {
  constexpr size_t kShown = 4;
  std::vector<std::string> labels;
  for (size_t i = 0; i < std::min(tables.size(), kShown); ++i) labels.push_back(schema[tables[i]].label);
  return join(labels, ", ") +
         (tables.size() > kShown ? " and " + std::to_string(tables.size() - kShown) + " more" : "");
}

std::string describe(const Index& index) {
  switch (index.kind) {
    case Index::Kind::primary: return "primary key " + index.name_sql;
    case Index::Kind::unique: return "unique constraint " + index.name_sql;
    case Index::Kind::exclusion: return "exclusion constraint " + index.name_sql;
    default: return "unique index " + index.name_sql;
  }
}

std::string alter_table(const Table& table, const std::string& subcommands) {
  return alter_member(table, {}, subcommands);
}

std::string join_condition(const Schema& schema, TableId child, const ForeignKey& key,
                           const std::string& child_alias, const std::string& parent_alias) {
  std::vector<std::string> equalities;
  for (size_t i = 0; i < key.columns.size(); ++i) {
    equalities.push_back(parent_alias + "." + schema[key.parent].columns[key.referenced[i]].sql + " = " +
                         child_alias + "." + schema[child].columns[key.columns[i]].sql);
  }
  return join(equalities, " AND ");
}

std::string add_columns(const Table& table, const Columns& columns) {
  std::vector<std::string> additions;
  for (size_t position : columns) {
    const Column& column = table.columns[position];
    if (column.added) additions.push_back("ADD COLUMN " + column.sql + " " + column.type_sql);
  }
  return alter_table(table, join(additions, ", "));
}

std::string fill_columns(const Schema& schema, TableId table, const Columns& columns, const ForeignKey& key,
                         const Columns& parent_key) {
  std::vector<std::string> assignments;
  std::vector<std::string> unset;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (contains(key.columns, columns[i])) continue;
    const std::string& column = schema[table].columns[columns[i]].sql;
    assignments.push_back(column + " = parent." + schema[key.parent].columns[parent_key[i]].sql);
    unset.push_back("child." + column + " IS NULL");
  }
  return "UPDATE " + schema[table].sql + " AS child SET " + join(assignments, ", ") + " FROM " +
         schema[key.parent].sql + " AS parent WHERE " +
         join_condition(schema, table, key, "child", "parent") + " AND " +
         (unset.size() == 1 ? unset.front() : "(" + join(unset, " OR ") + ")") + ";";
}

ForeignKey widen(const Design& design, TableId table, ForeignKey key) {
  const Columns& own_key = design.targets[table].key;
  if (overwrites(key.on_update)) key.on_update = Action::no_action;
  if (overwrites(key.on_delete)) {
    const Columns& overwritten = key.set_on_delete.empty() ? key.columns : key.set_on_delete;
    key.set_on_delete = missing_from(own_key, overwritten);
    if (key.set_on_delete.empty()) key.on_delete = Action::no_action;
  }
  if (design.fit(table, key) == Fit::widens) {
    key.match_full = false;  // it would refuse a row that has a tenant and no parent
    key.columns = with_key(design, table, key.columns);
    key.referenced = with_key(design, key.parent, key.referenced);
  }
  return key;
}

std::string lost_behaviour(const ForeignKey& key, const ForeignKey& widened) {
  std::string text;
  const auto compare = [&](const char* event, Action before, Action after) {
    if (before == after) return;
    text += std::string(" ON ") + event + " " + action_sql(before) +
            " is dropped for NO ACTION, as it would overwrite the distribution key.";
  };
  compare("UPDATE", key.on_update, widened.on_update);
  compare("DELETE", key.on_delete, widened.on_delete);
  if (key.match_full && !widened.match_full && key.columns.size() > 1) {
    text += " MATCH FULL is dropped, as the distribution key is set also where the other columns are NULL.";
  }
  return text;
}

std::string drop_foreign_key(const Table& table, const ForeignKey& key) {
  std::string sql = alter_member(table, key.member, "DROP CONSTRAINT " + key.name_sql);
  for (const ForeignKey& repeat : key.repeats) sql += "\n" + drop_foreign_key(table, repeat);
  return sql;
}

std::string add_foreign_key(const Schema& schema, TableId table, const ForeignKey& key) {
  const Table& child = schema[table];
  const Table& parent = schema[key.parent];
  std::string sql = " FOREIGN KEY (" + column_list(child, key.columns) + ") REFERENCES " + parent.sql + " (" +
                    column_list(parent, key.referenced) + ")";
  if (key.match_full) sql += " MATCH FULL";
  if (key.on_update != Action::no_action) sql += std::string(" ON UPDATE ") + action_sql(key.on_update);
  if (key.on_delete != Action::no_action) sql += std::string(" ON DELETE ") + action_sql(key.on_delete);
  if (!key.set_on_delete.empty()) sql += " (" + column_list(child, key.set_on_delete) + ")";
  if (key.deferrable) sql += key.deferred ? " DEFERRABLE INITIALLY DEFERRED" : " DEFERRABLE";
  if (!key.validated) sql += " NOT VALID";
  const auto add = [&](const ForeignKey& named) {
    return alter_member(child, named.member, "ADD CONSTRAINT " + named.name_sql + sql) + named.extras_sql;
  };
  std::string statements = add(key);
  for (const ForeignKey& repeat : key.repeats) statements += "\n" + add(repeat);
  return statements;
}

Columns with_key(const Design& design, TableId table, const Columns& columns) {
  Columns widened = missing_from(columns, design.targets[table].key);
  widened.insert(widened.end(), columns.begin(), columns.end());
  return widened;
}

std::string widen_index(const Design& design, TableId table, const Index& index, bool null_keys) {
  const Table& owner = design.schema[table];
  const bool excludes = index.kind == Index::Kind::exclusion;
  std::string first;
  for (size_t column : missing_from(index.columns, design.targets[table].key)) {
    first += owner.columns[column].sql + (excludes ? " WITH =, " : ", ");
  }
  std::string definition = index.definition_sql;
  const size_t start = column_list_start(definition);
  definition.insert(start, first);
  if (null_keys && index.kind == Index::Kind::primary) {
    definition.replace(0, start, "UNIQUE NULLS NOT DISTINCT (");
  } else if (null_keys && definition.starts_with("UNIQUE (") &&
             std::all_of(index.columns.begin(), index.columns.end(), [&](size_t column) {
               return column != Index::kExpression && owner.columns[column].not_null;
             })) {
    definition.replace(0, start, "UNIQUE NULLS NOT DISTINCT (");
  }

  std::vector<std::string> statements;
  if (definition.starts_with("EXCLUDE USING gist")) {
    statements.emplace_back("CREATE EXTENSION IF NOT EXISTS btree_gist;");
  }
  if (index.kind == Index::Kind::unique_index) {
    const std::string& schema = index.member.sql.empty() ? owner.schema_sql : index.member.schema_sql;
    statements.push_back("DROP INDEX " + schema + "." + index.name_sql + ";");
    statements.push_back(definition + ";");
  } else {
    statements.push_back(alter_member(
        owner, index.member,
        "DROP CONSTRAINT " + index.name_sql + ", ADD CONSTRAINT " + index.name_sql + " " + definition));
  }
  if (index.is_replica_identity && !null_keys) {
    statements.push_back(alter_member(owner, index.member, "REPLICA IDENTITY USING INDEX " + index.name_sql));
  }
  return join(statements, "\n") + index.extras_sql;
}

std::string uniqueness_change(const Design& design, TableId table, const Index& index) {
  const Table& owner = design.schema[table];
  const Columns& key = design.targets[table].key;
  const Index* primary = primary_key(owner);
  std::string text = "Uniqueness becomes per tenant: (" + column_list(owner, index.columns) +
                     ") may repeat under different values of " + column_list(owner, key) + ".";
  if (primary && primary->columns == key) {
    text +=
        " As each row here is a tenant, that enforces nothing: keep the values unique in a reference table.";
  }
  return text;
}

std::string create_index(const Table& table, const Columns& columns) {
  return "CREATE INDEX ON " + table.sql + " (" + column_list(table, columns) + ");";
}

std::string place(const Design& design, TableId table) {
  const Table& actual = design.schema[table];
  const Target& target = design.targets[table];
  const std::string name = quote_literal(actual.sql);
  std::string sql;
  if (actual.placement != Placement::home && actual.placement != target.placement) {
    sql = "SELECT undistribute_table(" + name + ");\n";
  }
  if (!target.keyed()) return sql + "SELECT create_reference_table(" + name + ");";

  std::vector<std::string> arguments{name};
  const bool alters = actual.placement == Placement::distributed;
  if (!alters || actual.key != target.key) {
    arguments.push_back((alters ? "distribution_column => " : "") + key_argument(actual, target.key));
  }
  if (target.anchor != table) {
    arguments.push_back("colocate_with => " + quote_literal(design.schema[target.anchor].sql));
  }
  return sql + "SELECT " + (alters ? "alter" : "create") + "_distributed_table(" + join(arguments, ", ") +
         ");";
}

}  // namespace colocate::core::design
