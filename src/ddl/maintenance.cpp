#include "colocate/ddl/maintenance.hpp"

#include "colocate/catalog/store.hpp"
#include "colocate/ddl/command.hpp"
#include "colocate/ddl/relocation_hooks.hpp"
#include "colocate/ddl/scope.hpp"
#include "colocate/pg/boundary.hpp"
#include "colocate/pg/scan.hpp"

extern "C" {
#include "catalog/pg_index.h"
}

namespace colocate::ddl {
namespace {

using remote::Access;

bool detaches_concurrently(const AlterTableStmt* statement) {
  const auto* change = pg::nth<AlterTableCmd>(statement->cmds, 0);
  return change->subtype == AT_DetachPartition && pg::node_cast<PartitionCmd>(change->def)->concurrent;
}

List* indexes_of(const List* tables) {
  List* indexes = NIL;
  for (Oid table : pg::each<Oid>(tables)) {
    pg::scan(
        IndexRelationId, IndexIndrelidIndexId, {pg::oid_is(Anum_pg_index_indrelid, table)},
        [&](const pg::Row& row) { indexes = lappend_oid(indexes, row.as<FormData_pg_index>().indexrelid); });
  }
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

void invalidate_everywhere(Oid index) {
  remote::Writer request;
  request.put_text(get_namespace_name(get_rel_namespace(index)));
  request.put_text(get_rel_name(index));
  for (const NodeId& node : catalog::node_ids()) {
    pg::attempt([&] { call_all({&node, 1}, kInvalidateIndex, Access::detached, request); });
  }
}

// Leaves this backend with nothing that the nodes, this one included, could wait for.
void commit_so_far() {
  MemoryContext memory = CurrentMemoryContext;
  if (ActiveSnapshotSet()) PopActiveSnapshot();
  CommitTransactionCommand();
  StartTransactionCommand();
  MemoryContextSwitchTo(memory);
  // From here on it reads only catalogs, so index builds may ignore its snapshots.
  LWLockAcquire(ProcArrayLock, LW_EXCLUSIVE);
  MyProc->statusFlags |= PROC_IN_SAFE_IC;
  ProcGlobal->statusFlags[MyProc->pgxactoff] = MyProc->statusFlags;
  LWLockRelease(ProcArrayLock);
}

// Unlike apply_on, lets every node finish, unless the user cancels. Returns the first error.
ErrorData* attempt_on(std::span<const NodeId> nodes, const Command& command) {
  const pg::Vector<remote::Call*> calls = start_on(nodes, Access::detached, command);
  ErrorData* first = nullptr;
  for (remote::Call* call : calls) {
    if (first && first->sqlerrcode == ERRCODE_QUERY_CANCELED) {
      call->abandon();
      continue;
    }
    ErrorData* error = pg::attempt([call] { call->finish(); });
    if (first == nullptr || (error && error->sqlerrcode == ERRCODE_QUERY_CANCELED)) first = error;
  }
  return first;
}

void run_on(std::span<const NodeId> nodes, const Command& command) {
  if (ErrorData* error = attempt_on(nodes, command)) ReThrowError(error);
}

// All nodes start together, so that each has the index whichever of them fails.
void build_index(const List* tables, const Command& command) {
  const List* old_indexes = indexes_of(tables);
  ErrorData* error = attempt_on(catalog::node_ids(), command);
  if (error == nullptr) return;
  AcceptInvalidationMessages();
  if (ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION) {
    for (Oid index : pg::each<Oid>(list_difference_oid(indexes_of(tables), old_indexes)))
      invalidate_everywhere(index);
  }
  ReThrowError(error);
}

void change_storage(const pg::Utility& utility, const Command& command) {
  const List* tables = tables_changed_by(utility.statement());
  for (Oid table : pg::each<Oid>(tables)) relocation_hooks.await_rest(table);
  for (NodeId node : other_nodes()) remote::connection_id(node);  // fails before anything has changed
  commit_so_far();
  if (pg::is<IndexStmt>(utility.statement())) {
    build_index(tables, command);
  } else if (pg::is<ReindexStmt>(utility.statement()) || pg::is<ClusterStmt>(utility.statement())) {
    run_on(catalog::node_ids(), command);
  } else {
    // While the home node has the index or partition, the user can run an interrupted statement again.
    run_on(workers(), command);
    run_on({&kHomeNode, 1}, command);
  }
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
  Node* statement = utility.statement();
  const Command command{utility.sql(), local_items(statement)};
  if (pg::is<VacuumStmt>(statement)) {
    pg::in_context(CurrentMemoryContext, [&] { utility.run(); });  // its commits switch contexts
    return run_on(other_nodes(), command);
  }
  if (XactReadOnly && !pg::is<ReindexStmt>(statement) && !pg::is<ClusterStmt>(statement)) {
    return utility.run();  // for PostgreSQL's own refusal
  }
  // Like hold_nodes, but across commits. An error releases the lock.
  LockRelId nodes{catalog::metadata_relation("catalog_node"), MyDatabaseId};
  LockRelationIdForSession(&nodes, RowShareLock);
  AcceptInvalidationMessages();
  workers().empty() ? utility.run() : change_storage(utility, command);
  UnlockRelationIdForSession(&nodes, RowShareLock);
  AcceptInvalidationMessages();
}

}  // namespace colocate::ddl
