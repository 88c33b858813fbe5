#include "colocate/ddl/maintenance.hpp"

#include "colocate/catalog/store.hpp"
#include "colocate/ddl/command.hpp"
#include "colocate/ddl/relocation_hooks.hpp"
#include "colocate/ddl/scope.hpp"
#include "colocate/pg/boundary.hpp"
#include "colocate/pg/names.hpp"
#include "colocate/pg/scan.hpp"
#include "colocate/remote/portable_tree.hpp"

extern "C" {
#include "catalog/pg_index.h"
#include "utils/ruleutils.h"
}

namespace colocate::ddl {
namespace {

using remote::Access;

bool detaches_concurrently(const AlterTableStmt* statement) {
  const auto* change = pg::nth<AlterTableCmd>(statement->cmds, 0);
  return change->subtype == AT_DetachPartition && pg::node_cast<PartitionCmd>(change->def)->concurrent;
}

// The indexes of a table, with whether each is valid.
template <class Visit>
void for_each_index(Oid table, Visit&& visit) {
  pg::scan(IndexRelationId, IndexIndrelidIndexId, {pg::oid_is(Anum_pg_index_indrelid, table)},
           [&](const pg::Row& row) {
             visit(row.as<FormData_pg_index>().indexrelid, row.as<FormData_pg_index>().indisvalid);
           });
}

List* indexes_of(Oid table) {
  List* indexes = NIL;
  for_each_index(table, [&](Oid index, bool) { indexes = lappend_oid(indexes, index); });
  return indexes;
}

// An index that some node failed to build shows as invalid, as it would on one server. It must not stay
// valid where it was built either, or ON CONFLICT would rely on it.
void serve_invalidate_index(remote::Request& request) {
  const Oid schema = get_namespace_oid(request.body.get_text(), false);
  HeapTuple row =
      SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(get_relname_relid(request.body.get_text(), schema)));
  if (row == nullptr) return;
  auto* index = reinterpret_cast<Form_pg_index>(GETSTRUCT(row));
  index->indisvalid = false;
  Relation indexes = table_open(IndexRelationId, RowExclusiveLock);
  CatalogTupleUpdate(indexes, &row->t_self, row);
  table_close(indexes, NoLock);
  CacheInvalidateRelcacheByRelid(index->indrelid);
}

const remote::Service kInvalidateIndex("invalidate index", serve_invalidate_index);

// Unlike apply_on, lets every node finish. Returns the first error.
ErrorData* attempt_on(std::span<const NodeId> nodes, const Command& command) {
  ErrorData* first = nullptr;
  for (remote::Call* call : start_on(nodes, Access::detached, command)) {
    ErrorData* error = pg::attempt([call] { call->finish(); });
    if (error && error->sqlerrcode == ERRCODE_QUERY_CANCELED) return error;
    if (first == nullptr) first = error;
  }
  return first;
}

// A node that the build never reached gets the index before REINDEX can make it valid elsewhere.
void complete_invalid_indexes(Oid table) {
  for_each_index(table, [](Oid index, bool valid) {
    if (valid || get_rel_relkind(index) != RELKIND_INDEX || strstr(get_rel_name(index), "_cc") != nullptr)
      return;
    const std::string_view definition = pg_get_indexdef_string(index);
    const size_t name = definition.find("INDEX ") + strlen("INDEX ");
    apply_on(other_nodes(), Access::detached,
             {psprintf("%.*sCONCURRENTLY IF NOT EXISTS %s", static_cast<int>(name), definition.data(),
                       definition.data() + name)});
  });
}

void run_in_order(const pg::Utility& utility) {
  const Command command{utility.sql(), local_items(utility.statement())};
  const bool builds_index = pg::is<IndexStmt>(utility.statement());
  const List* tables = tables_changed_by(utility.statement());
  const List* old_indexes = builds_index && tables != NIL ? indexes_of(linitial_oid(tables)) : NIL;
  // The cache's own copies do not outlive the commits below.
  pg::Vector<NodeId> rest = other_nodes();
  for (NodeId node : rest) remote::connection_id(node);  // a node that is down fails the statement early

  for (Oid table : pg::each<Oid>(tables)) {
    if (relocation_hooks.await_rest) relocation_hooks.await_rest(table);
    if (pg::is<ReindexStmt>(utility.statement())) complete_invalid_indexes(table);
  }
  if (std::erase(rest, kHomeNode) > 0) apply_on({&kHomeNode, 1}, Access::detached, command);
  MemoryContext memory = CurrentMemoryContext;
  utility.run();
  if (rest.empty()) return;

  // What this node has done last is committed first, since the others' work cannot be rolled back.
  if (ActiveSnapshotSet()) PopActiveSnapshot();
  CommitTransactionCommand();
  StartTransactionCommand();
  MemoryContextSwitchTo(memory);
  ErrorData* error = attempt_on(rest, command);
  if (error == nullptr) return;
  for (Oid index : pg::each<Oid>(
           builds_index ? list_difference_oid(indexes_of(linitial_oid(tables)), old_indexes) : NIL)) {
    remote::Writer request;
    request.put_text(get_namespace_name(get_rel_namespace(index)));
    request.put_text(get_rel_name(index));
    for (const NodeId& node : catalog::node_ids()) {
      pg::attempt([&] { call_all({&node, 1}, kInvalidateIndex, Access::detached, request); });
    }
  }
  ReThrowError(error);
}

}  // namespace

bool runs_outside_transaction(const pg::Utility& utility) {
  Node* statement = utility.statement();
  // Inside a block PostgreSQL either refuses the statement or runs it as part of the transaction.
  if (IsInTransactionBlock(utility.context == PROCESS_UTILITY_TOPLEVEL)) return false;
  if (const auto* index = pg::try_cast<IndexStmt>(statement)) return index->concurrent;
  if (const auto* drop = pg::try_cast<DropStmt>(statement)) return drop->concurrent;
  if (const auto* alter = pg::try_cast<AlterTableStmt>(statement)) return detaches_concurrently(alter);
  if (const auto* vacuum = pg::try_cast<VacuumStmt>(statement)) return vacuum->is_vacuumcmd;
  return pg::is<ReindexStmt>(statement) || pg::is<ClusterStmt>(statement);
}

void run_outside_transaction(const pg::Utility& utility) {
  // Like hold_nodes, but across commits. An error releases the lock.
  LockRelId nodes{catalog::metadata_relation("catalog_node"), MyDatabaseId};
  const bool changes_schema = !pg::is<VacuumStmt>(utility.statement());
  if (changes_schema) {
    LockRelationIdForSession(&nodes, RowShareLock);
    AcceptInvalidationMessages();
  }
  run_in_order(utility);
  if (changes_schema) UnlockRelationIdForSession(&nodes, RowShareLock);
}

}  // namespace colocate::ddl
