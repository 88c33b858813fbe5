#include "colocate/ddl/table_rows.hpp"

#include "colocate/catalog/token.hpp"
#include "colocate/ddl/command.hpp"
#include "colocate/pg/names.hpp"
#include "colocate/pg/storage.hpp"
#include "colocate/remote/portable_tree.hpp"
#include "colocate/remote/rows.hpp"

extern "C" {
#include "commands/tablecmds.h"
}

namespace colocate::ddl {
namespace {

using remote::Access;

constexpr size_t kChunkSize = size_t{64} * 1024;

remote::Writer naming(Oid relid) {
  remote::Writer request;
  remote::put_object(request, RelationRelationId, relid);
  return request;
}

Oid table_named_in(remote::Request& request) { return remote::get_object(request.body, RelationRelationId); }

// Calls `visit(table, snapshot)` on the tables of a tree that have storage. The snapshot is taken under the
// lock.
template <class Visit>
void for_each_stored(Oid relid, LOCKMODE mode, Visit&& visit) {
  LockRelationOid(relid, mode);
  const List* members = find_all_inheritors(relid, mode, nullptr);
  Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
  for (Oid member : pg::each<Oid>(members)) {
    if (get_rel_relkind(member) != RELKIND_RELATION) continue;
    Relation table = table_open(member, NoLock);
    visit(table, snapshot);
    table_close(table, NoLock);
  }
  UnregisterSnapshot(snapshot);
}

void serve_count(remote::Request& request) {
  int64 count = 0;
  for_each_stored(table_named_in(request), AccessExclusiveLock, [&](Relation table, Snapshot snapshot) {
    pg::scan_rows(table, snapshot, [&](TupleTableSlot*) { ++count; });
  });
  reply_with(request, count);
}

void serve_ownership_check(remote::Request& request) {
  const Oid root = table_named_in(request);
  for_each_stored(root, AccessShareLock, [&](Relation table, Snapshot snapshot) {
    const catalog::Table& placed = catalog::table(RelationGetRelid(table));
    pg::scan_rows(table, snapshot, [&](TupleTableSlot* row) {
      pg::Vector<uint32> hashes;
      for (const catalog::KeyColumn& column : placed.key) {
        NullableDatum value{};
        value.value = slot_getattr(row, column.attnum, &value.isnull);
        hashes.push_back(catalog::ColumnHasher::find(column, column.type)->hash(value));
      }
      if (placed.group->map.owner_of(catalog::combine_hashes(hashes)) == catalog::this_node()) return;
      ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
              errmsg("ALTER TABLE cannot change the values of the distribution key of table \"%s\"",
                     get_rel_name(root)),
              errdetail("Some rows would belong on other nodes."),
              errhint("Change the values with UPDATE first, which moves the rows."));
    });
  });
}

void serve_reference_rows(remote::Request& request) {
  const Oid relid = table_named_in(request);
  Relation table = table_open(relid, AccessExclusiveLock);
  pg::empty_storage(table);
  remote::RowCodec codec(RelationGetDescr(table));
  TupleTableSlot* row = MakeSingleTupleTableSlot(RelationGetDescr(table), &TTSOpsMinimalTuple);
  while (const auto chunk = request.receive()) {
    for (remote::Reader rows(*chunk); !rows.empty();) {
      codec.get(rows, row);
      simple_table_tuple_insert(table, row);
    }
  }
  ExecDropSingleTupleTableSlot(row);
  table_close(table, NoLock);
  CommandCounterIncrement();
  pg::rebuild_indexes(relid);
}

void serve_truncate(remote::Request& request) {
  List* tables = NIL;
  while (!request.body.empty())
    tables = lappend(tables, table_open(table_named_in(request), AccessExclusiveLock));
  // The home node fires the triggers. Workers never do, so the flags need not be restored.
  for (Relation table : pg::each<RelationData>(tables)) {
    CheckTableNotInUse(table, "TRUNCATE");
    if (table->trigdesc == nullptr) continue;
    table->trigdesc->trig_truncate_before_statement = false;
    table->trigdesc->trig_truncate_after_statement = false;
  }
  pg::truncate_tables(tables);
  for (Relation table : pg::each<RelationData>(tables)) table_close(table, NoLock);
  CommandCounterIncrement();
}

const remote::Service kCount("count own rows", serve_count);
const remote::Service kOwnershipCheck("check ownership", serve_ownership_check);
const remote::Service kReferenceRows("replace reference rows", serve_reference_rows);
const remote::Service kTruncate("truncate", serve_truncate);

}  // namespace

pg::Vector<int64> count_rows(std::span<const NodeId> nodes, Oid relid) {
  return remote::ask_all<int64>(nodes, kCount, Access::write, naming(relid));
}

void check_rows_are_owned(Oid relid) {
  call_all(catalog::table(relid).group->nodes, kOwnershipCheck, Access::write, naming(relid));
}

void copy_reference_rows(std::span<const NodeId> nodes, Oid relid) {
  for_each_stored(relid, ShareLock, [&](Relation table, Snapshot snapshot) {
    const pg::Vector<remote::Call*> calls =
        start_all(nodes, kReferenceRows, Access::write, naming(RelationGetRelid(table)));
    remote::RowCodec codec(RelationGetDescr(table));
    remote::Writer chunk;
    const auto flush = [&] {
      for (remote::Call* call : calls) call->send(chunk.view());
      chunk.clear();
    };
    pg::scan_rows(table, snapshot, [&](TupleTableSlot* row) {
      codec.put(chunk, row);
      if (chunk.size() >= kChunkSize) flush();
    });
    if (chunk.size() > 0) flush();
    for (remote::Call* call : calls) call->end_input();
    for (remote::Call* call : calls) call->finish();
  });
}

void truncate_on_workers(const List* tables) {
  remote::Writer request;
  for (Oid table : pg::each<Oid>(tables)) remote::put_object(request, RelationRelationId, table);
  call_all(workers(), kTruncate, Access::write, request);
}

}  // namespace colocate::ddl
