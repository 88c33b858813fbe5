#include "colocate/ddl/maintenance.hpp"

#include "colocate/catalog/store.hpp"
#include "colocate/ddl/command.hpp"
#include "colocate/ddl/relocation_hooks.hpp"
#include "colocate/ddl/scope.hpp"
#include "colocate/ddl/zone_tablespace.hpp"
#include "colocate/pg/boundary.hpp"
#include "colocate/pg/names.hpp"
#include "colocate/pg/server.hpp"
#include "colocate/remote/link.hpp"
#include "colocate/remote/sql.hpp"

extern "C" {
#include "catalog/pg_index.h"
#include "utils/varlena.h"
}

namespace colocate::ddl {
namespace {

using remote::Access;

bool detaches_concurrently(const AlterTableStmt* statement) {
  const auto* change = pg::nth<AlterTableCmd>(statement->cmds, 0);
  return change->subtype == AT_DetachPartition && pg::node_cast<PartitionCmd>(change->def)->concurrent;
}

constexpr int64 kPollMicroseconds = 5000;

// The home node has every index that another has.
pg::Vector<const char*> ask_home(const char* sql, const char* parameter) {
  const auto results =
      remote::run_sql({&kHomeNode, 1}, Access::read, remote::RunAs::superuser, sql, {parameter});
  pg::Vector<const char*> values;
  for (const auto& row : results.front().rows) values.push_back(row.front());
  return values;
}

// An index that some node failed to build shows as invalid, as it would on one server. It must not stay
// valid where it was built either, or ON CONFLICT would rely on it.
void serve_invalidate_index(remote::Request& request) {
  const RangeVar* name =
      makeRangeVarFromNameList(textToQualifiedNameList(cstring_to_text(request.body.get_text())));
  HeapTuple row = SearchSysCacheCopy1(
      INDEXRELID,
      ObjectIdGetDatum(get_relname_relid(name->relname, get_namespace_oid(name->schemaname, false))));
  if (row == nullptr) return;
  auto* index = reinterpret_cast<Form_pg_index>(GETSTRUCT(row));
  index->indisvalid = false;
  Relation indexes = table_open(IndexRelationId, RowExclusiveLock);
  CatalogTupleUpdate(indexes, &row->t_self, row);
  table_close(indexes, NoLock);
  CacheInvalidateRelcacheByRelid(index->indrelid);
}

const remote::Service kInvalidateIndex("invalidate index", serve_invalidate_index);

void invalidate_everywhere(const char* index) {
  remote::Writer request;
  request.put_text(index);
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
  XactIsoLevel = XACT_READ_COMMITTED;  // a higher default would keep snapshots on the nodes
  MemoryContextSwitchTo(memory);
  // From here on it reads only catalogs, so index builds may ignore its snapshots.
  LWLockAcquire(ProcArrayLock, LW_EXCLUSIVE);
  MyProc->statusFlags |= PROC_IN_SAFE_IC;
  ProcGlobal->statusFlags[MyProc->pgxactoff] = MyProc->statusFlags;
  LWLockRelease(ProcArrayLock);
}

// Lets every node finish, unless the user cancels. Returns the first error.
ErrorData* await_every(std::span<remote::Call* const> calls, ErrorData* first = nullptr) {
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
  if (ErrorData* error = await_every(start_on(nodes, Access::detached, command))) ReThrowError(error);
}

// The workers start as soon as the home node has the index, so that all have it whichever of them fails.
void build_index(Oid table, const Command& command) {
  const char* name = pg::qualified_name(table);
  const char* known =
      ask_home("SELECT ARRAY(SELECT indexrelid FROM pg_index WHERE indrelid = $1::regclass)", name).front();
  const char* find_new = psprintf(
      "SELECT indexrelid::regclass FROM pg_index WHERE indrelid = $1::regclass AND indexrelid <> ALL (%s)",
      quote_literal_cstr(known));

  pg::Vector<remote::Call*> calls = start_on({&kHomeNode, 1}, Access::detached, command);
  bool exists = false;
  ErrorData* error = pg::attempt([&] {
    for (bool ended = false; !ended && !exists;) {
      remote::Link* const link = calls.front()->awaited_link();
      if (link != nullptr) remote::Link::wait({&link, 1}, pg::steady_clock() + kPollMicroseconds);
      ended = calls.front()->ready();
      exists = !ask_home(find_new, name).empty();
    }
    for (const NodeId& worker : exists ? workers() : std::span<const NodeId>{}) {
      calls.push_back(start_on({&worker, 1}, Access::detached, command).front());
    }
  });
  error = await_every(calls, error);
  if (error == nullptr) return;
  // Had the home node refused the statement, a new index would be another session's.
  if (exists || ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION) {
    for (const char* index : ask_home(find_new, name)) invalidate_everywhere(index);
  }
  ReThrowError(error);
}

void change_storage(const pg::Utility& utility, const Command& command) {
  const List* tables = tables_changed_by(utility.statement());
  for (Oid table : pg::each<Oid>(tables)) relocation_hooks.await_rest(table);
  for (NodeId node : other_nodes()) remote::connection_id(node);  // fails before anything has changed
  commit_so_far();
  if (pg::is<IndexStmt>(utility.statement())) {
    tables == NIL ? run_on({&kHomeNode, 1}, command) : build_index(linitial_oid(tables), command);
  } else if (pg::is<ReindexStmt>(utility.statement()) || pg::is<ClusterStmt>(utility.statement())) {
    run_on(catalog::node_ids(), command);
  } else {
    // While the home node has the index or partition, the user can run an interrupted statement again.
    run_on(workers(), command);
    run_on({&kHomeNode, 1}, command);
  }
}

}  // namespace

void check_reindex_is_complete(Node* statement) {
  if (!pg::is<ReindexStmt>(statement) || workers().empty()) return;
  const List* tables = tables_changed_by(statement);
  for (const char* index :
       ask_home("SELECT indexrelid::regclass FROM pg_index JOIN pg_class c ON c.oid = indexrelid "
                "WHERE NOT indisvalid AND relpersistence <> 't' AND relname !~ '_cc(new|old)[0-9]*$' "
                "AND ($1 IS NULL OR indrelid = $1::regclass OR indrelid IN (SELECT relid FROM "
                "pg_partition_tree($1::regclass)))",
                tables == NIL ? nullptr : pg::qualified_name(linitial_oid(tables)))) {
    for (const auto& found : remote::run_sql(workers(), Access::read, remote::RunAs::superuser,
                                             "SELECT to_regclass($1)", {index})) {
      if (found.rows.front().front() != nullptr) continue;
      ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
              errmsg("cannot rebuild index %s", index),
              errdetail("Its creation was interrupted before it reached %s.", catalog::node_name(found.node)),
              errhint("Drop the index and create it again."));
    }
  }
}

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
  if (workers().empty()) {
    const pg::Utility alone = utility.editable();
    use_zone_tablespace(alone.statement());
    alone.run();
  } else {
    change_storage(utility, command);
  }
  UnlockRelationIdForSession(&nodes, RowShareLock);
  AcceptInvalidationMessages();
}

}  // namespace colocate::ddl
