#include "colocate/relocate/strays.hpp"

#include "colocate/pg/storage.hpp"
#include "colocate/relocate/calls.hpp"
#include "colocate/remote/portable_tree.hpp"

extern "C" {
#include "commands/tablecmds.h"
#include "storage/bufmgr.h"
}

namespace colocate::relocate {
namespace {

template <class Visit>
void scan_strays(Relation table, const Transfer& transfer, Visit&& visit, BlockNumber first = 0,
                 BlockNumber end = InvalidBlockNumber) {
  RowLocator from(transfer.relid, transfer.from);
  RowLocator to(transfer.relid, transfer.to);
  const NodeId node = catalog::this_node();
  CommandCounterIncrement();
  Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
  const auto if_stray = [&](TupleTableSlot* row) {
    if (!to.holds(node, row) && from.holds(node, row)) visit(row, snapshot);
  };
  pg::scan_rows(table, snapshot, if_stray, first, end);
  UnregisterSnapshot(snapshot);
}

// Deferred triggers and open cursors of this transaction still expect the rows here.
void check_not_in_use(Relation table) {
  if (RelationGetNumberOfBlocks(table) > 0) CheckTableNotInUse(table, "move the rows of");
}

void count_here(remote::Request& request) {
  const Transfer transfer = get_transfer(request.body);
  Relation table = table_open(transfer.relid, AccessShareLock);
  RowHasher hasher(RelationGetDescr(table));
  Tally strays;
  scan_strays(table, transfer, [&](TupleTableSlot* row, Snapshot) { strays.add(hasher.hash(row)); });
  table_close(table, AccessShareLock);
  reply_with(request, strays);
}

void delete_here(remote::Request& request) {
  const Transfer transfer = get_transfer(request.body);
  const auto first = request.body.get<BlockNumber>();
  const auto end = request.body.get<BlockNumber>();
  Relation table = table_open(transfer.relid, RowExclusiveLock);
  check_not_in_use(table);
  Swept swept{.table_blocks = RelationGetNumberOfBlocks(table)};
  const auto remove = [&](TupleTableSlot* row, Snapshot snapshot) {
    ++swept.rows;
    swept.bytes += ExecFetchSlotHeapTuple(row, false, nullptr)->t_len;
    simple_table_tuple_delete(table, &row->tts_tid, snapshot);
  };
  scan_strays(table, transfer, remove, first, end);
  table_close(table, NoLock);
  CommandCounterIncrement();
  reply_with(request, swept);
}

void empty_here(remote::Request& request) {
  const Oid relid = remote::get_object(request.body, RelationRelationId);
  Relation table = table_open(relid, AccessExclusiveLock);
  check_not_in_use(table);
  int64 bytes = 0;
  if (RelationGetNumberOfBlocks(table) > 0) {
    bytes = DatumGetInt64(DirectFunctionCall1(pg_total_relation_size, ObjectIdGetDatum(relid)));
    pg::empty_storage(table);
  }
  table_close(table, NoLock);
  reply_with(request, bytes);
}

const remote::Service kCountStrays("relocate.count_strays", count_here);
const remote::Service kDeleteStrays("relocate.delete_strays", delete_here);
const remote::Service kEmptyTable("relocate.empty_table", empty_here);

}  // namespace

pg::Vector<Tally> count_strays(std::span<const NodeId> nodes, const Transfer& transfer) {
  remote::Writer request;
  put_transfer(request, transfer);
  return ask_all<Tally>(nodes, kCountStrays, remote::Access::read, request);
}

pg::Vector<Swept> delete_strays(std::span<const NodeId> nodes, const Transfer& transfer, BlockNumber first,
                                BlockNumber end) {
  remote::Writer request;
  put_transfer(request, transfer);
  request.put(first);
  request.put(end);
  return ask_all<Swept>(nodes, kDeleteStrays, remote::Access::write, request);
}

int64 empty_table(std::span<const NodeId> nodes, Oid relid) {
  remote::Writer request;
  remote::put_object(request, RelationRelationId, relid);
  const pg::Vector<int64> freed = ask_all<int64>(nodes, kEmptyTable, remote::Access::write, request);
  return std::reduce(freed.begin(), freed.end());
}

pg::Vector<NodeId> partial_losers(const Transfer& transfer) {
  return nodes_where([&](NodeId node) { return transfer.loses(node) && transfer.to.holds_some(node); });
}

pg::Vector<NodeId> total_losers(const Transfer& transfer) {
  return nodes_where([&](NodeId node) { return transfer.loses(node) && !transfer.to.holds_some(node); });
}

}  // namespace colocate::relocate
