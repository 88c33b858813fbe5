#include "colocate/ddl/seed.hpp"

#include "colocate/catalog/labels.hpp"
#include "colocate/catalog/rows.hpp"
#include "colocate/ddl/column_layout.hpp"
#include "colocate/ddl/schema_dump.hpp"
#include "colocate/ddl/table_rows.hpp"
#include "colocate/executor/own_rows.hpp"
#include "colocate/pg/names.hpp"
#include "colocate/remote/sql.hpp"

namespace colocate::ddl {
namespace {

using remote::Access;

// Leaves no setting changed, whatever the script sets.
void run_script(const std::function<void()>& script) {
  if (!superuser()) elog(ERROR, "only a superuser may send a script");
  const int settings = NewGUCNestLevel();
  set_config_option("search_path", "", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
  set_config_option("standard_conforming_strings", "on", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
                    false);
  as_follower([&] { executor::with_own_rows(executor::OwnRows::everything, script); });
  AtEOXact_GUC(false, settings);
}

void serve_script(remote::Request& request) {
  run_script([&] { follow(request.body.get_text()); });
}

bool is_needed(Node* statement) {
  if (pg::is<SelectStmt>(statement)) return false;  // it sets search_path
  if (const auto* set = pg::try_cast<VariableSetStmt>(statement))
    return !std::string_view(set->name).starts_with("client_");
  if (auto* schema = pg::try_cast<CreateSchemaStmt>(statement)) schema->if_not_exists = true;
  const auto* label = pg::try_cast<SecLabelStmt>(statement);
  return label == nullptr || strcmp(label->provider, catalog::kPlacementLabel) != 0;
}

void serve_schema(remote::Request& request) {
  const ColumnLayouts layouts(request.body);
  const char* dump = request.body.get_text();
  run_script([&] {
    MemoryContext scratch = pg::new_context(CurrentMemoryContext, "colocate dumped statement");
    for (RawStmt* statement : pg::each<RawStmt>(pg::parse_sql(dump))) {
      if (is_needed(statement->stmt)) pg::in_context(scratch, [&] { layouts.follow(statement, dump); });
      MemoryContextReset(scratch);
    }
  });
}

const remote::Service kScript("ddl script", serve_script);
const remote::Service kSchema("seed schema", serve_schema);

// The values that a query gives on the home node and not on `node`, in order.
pg::Vector<const char*> missing_on(NodeId node, const char* sql) {
  pg::Vector<const char*> present = ask_all(node, sql);
  const auto less = [](const char* a, const char* b) { return strcmp(a, b) < 0; };
  std::sort(present.begin(), present.end(), less);
  pg::Vector<const char*> wanted = ask_all(kHomeNode, sql);
  std::erase_if(wanted, [&](const char* value) {
    return std::binary_search(present.begin(), present.end(), value, less);
  });
  return wanted;
}

void check_is_empty(NodeId node) {
  if (const char* table =
          ask(node, "SELECT relation FROM colocate.column_layouts WHERE NOT from_extension")) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("the database on %s is not empty", catalog::node_name(node)),
            errdetail("It has %s, and a new node gets its whole schema from the home node.", table),
            errhint("Drop and create the database there, then add the node again."));
  }
}

// pg_dump leaves these out, and a later REINDEX would make them valid on the old nodes alone.
void check_no_index_is_invalid() {
  const char* index =
      ask(kHomeNode,
          "SELECT indexrelid::regclass FROM pg_index JOIN pg_class c ON c.oid = indexrelid WHERE NOT "
          "indisvalid AND relkind = 'i' AND relnamespace IN (SELECT oid FROM colocate.user_schemas)");
  if (index == nullptr) return;
  ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
          errmsg("cannot add a node while index %s is invalid", index),
          errhint("Drop the index, or rebuild it with REINDEX."));
}

// In one statement, so that the node never sees the table empty.
void copy_metadata_table(NodeId node, const char* table) {
  const char* rows = ask(kHomeNode, psprintf("SELECT ARRAY(SELECT whole FROM %s whole)", table));
  ask(node,
      psprintf("WITH old AS (DELETE FROM %s RETURNING 1) INSERT INTO %s SELECT * FROM unnest($1::%s[]) "
               "WHERE (SELECT count(*) FROM old) >= 0",
               table, table, table),
      {rows});
}

void copy_schema(NodeId node) {
  remote::Writer request;
  ColumnLayouts::put(request);
  request.put_text(dump_schema());
  call_all({&node, 1}, kSchema, Access::write, request);

  const auto differing =
      missing_on(node, "SELECT format('%s (%s)', relation, columns) FROM colocate.column_layouts");
  if (!differing.empty()) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("could not give %s the home node's column numbers", catalog::node_name(node)),
            errdetail("It does not have %s.", differing.front()),
            errhint("Commit any DDL first, and install the same version of each extension on both nodes."));
  }
}

}  // namespace

pg::Vector<const char*> ask_all(NodeId node, const char* sql, std::initializer_list<const char*> parameters) {
  const auto results = remote::run_sql({&node, 1}, Access::write, remote::RunAs::superuser, sql, parameters);
  pg::Vector<const char*> values;
  for (const auto& row : results.front().rows) values.push_back(row.front());
  return values;
}

const char* ask(NodeId node, const char* sql, std::initializer_list<const char*> parameters) {
  const auto values = ask_all(node, sql, parameters);
  return values.empty() ? nullptr : values.front();
}

void run_script_on(NodeId node, const char* script) {
  remote::Writer request;
  request.put_text(script);
  call_all({&node, 1}, kScript, Access::write, request);
}

void copy_roles(NodeId node) {
  const auto statements = missing_on(node, "SELECT statement FROM colocate.role_statements ORDER BY step");
  run_script_on(node, pg::join(statements, ";", std::identity{}));
}

void seed(NodeId node) {
  check_is_empty(node);
  check_no_index_is_invalid();
  // Writers are kept out first, so that none commits without the new node.
  const List* reference_tables = catalog::tables_in(catalog::kHomeGroup);
  for (Oid table : pg::each<Oid>(reference_tables)) LockRelationOid(table, ShareLock);

  copy_roles(node);
  copy_metadata_table(node, "colocate.catalog_node");
  ask(node, "UPDATE colocate.catalog_self SET node_id = $1::int", {pg::to_text(node)});
  copy_schema(node);
  for (const char* table :
       ask_all(kHomeNode,
               "SELECT tgrelid::regclass FROM pg_trigger WHERE tgfoid = 'colocate.metadata_changed'::regproc "
               "AND tgrelid <> 'colocate.catalog_self'::regclass ORDER BY tgrelid")) {
    copy_metadata_table(node, table);
  }
  for (Oid table : pg::each<Oid>(reference_tables)) {
    if (catalog::table(table).kind == catalog::TableKind::reference) copy_reference_rows({&node, 1}, table);
  }
}

}  // namespace colocate::ddl
