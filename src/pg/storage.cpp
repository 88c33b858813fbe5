#include "colocate/pg/storage.hpp"

#include "colocate/pg/nodes.hpp"

extern "C" {
#include "catalog/index.h"
#include "commands/tablecmds.h"
#include "storage/predicate.h"
#include "storage/procarray.h"
#include "storage/sinvaladt.h"
}

namespace colocate::pg {
namespace {

void reindex(Oid relid, int flags) {
  ReindexParams options{};
#if PG_VERSION_NUM >= 170000
  reindex_relation(nullptr, relid, flags, &options);
#else
  reindex_relation(relid, flags, &options);
#endif
}

void start_new_file(Relation relation) {
#if PG_VERSION_NUM >= 160000
  RelationSetNewRelfilenumber(relation, relation->rd_rel->relpersistence);
#else
  RelationSetNewRelfilenode(relation, relation->rd_rel->relpersistence);
#endif
}

bool is_autovacuum(VirtualTransactionId transaction) {
#if PG_VERSION_NUM >= 170000
  const PGPROC* process = ProcNumberGetProc(transaction.procNumber);
#else
  const PGPROC* process = BackendIdGetProc(transaction.backendId);
#endif
  return process != nullptr && (process->statusFlags & PROC_IS_AUTOVACUUM) != 0;
}

}  // namespace

Vector<VirtualTransactionId> lockers_of(List* relations, LOCKMODE conflicting) {
  Vector<VirtualTransactionId> lockers;
  for (Oid relid : each<Oid>(relations)) {
    LOCKTAG tag;
    SET_LOCKTAG_RELATION(tag, MyDatabaseId, relid);
    int count;
    VirtualTransactionId* holders = GetLockConflicts(&tag, conflicting, &count);
    std::remove_copy_if(holders, holders + count, std::back_inserter(lockers), is_autovacuum);
    pfree(holders);
  }
  return lockers;
}

void rebuild_indexes(Oid relid) { reindex(relid, REINDEX_REL_CHECK_CONSTRAINTS); }

void empty_storage(Relation table) {
  CheckTableForSerializableConflictIn(table);
  start_new_file(table);
  if (const Oid toast = table->rd_rel->reltoastrelid; OidIsValid(toast)) {
    Relation values = table_open(toast, AccessExclusiveLock);
    start_new_file(values);
    table_close(values, NoLock);
  }
  reindex(RelationGetRelid(table), REINDEX_REL_PROCESS_TOAST);
  pgstat_count_truncate(table);
}

IndexScanDesc begin_index_scan(Relation table, Relation index, Snapshot snapshot, int key_count) {
#if PG_VERSION_NUM >= 180000
  return index_beginscan(table, index, snapshot, nullptr, key_count, 0);
#else
  return index_beginscan(table, index, snapshot, key_count, 0);
#endif
}

bool is_heap(Oid relid) {
  Relation table = RelationIdGetRelation(relid);
  if (table == nullptr) return false;
  const bool heap = table->rd_rel->relam == HEAP_TABLE_AM_OID;
  RelationClose(table);
  return heap;
}

bool is_locked_by_me(Oid relid, LOCKMODE mode) {
  Relation relation = RelationIdGetRelation(relid);
  if (relation == nullptr) return false;
  const bool locked = CheckRelationLockedByMe(relation, mode, true);
  RelationClose(relation);
  return locked;
}

}  // namespace colocate::pg
