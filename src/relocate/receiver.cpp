#include "colocate/relocate/receiver.hpp"

#include "colocate/catalog/rows.hpp"
#include "colocate/executor/moving_tables.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/pg/storage.hpp"
#include "colocate/pg/writing.hpp"
#include "colocate/relocate/calls.hpp"
#include "colocate/relocate/locks.hpp"
#include "colocate/relocate/tally.hpp"
#include "colocate/remote/portable_tree.hpp"
#include "colocate/remote/rows.hpp"

namespace colocate::relocate {
namespace {

class Batch {
 public:
  Batch(Relation table, std::string_view rows)
      : codec_(RelationGetDescr(table)),
        rows_(aligned(rows)),
        row_(MakeSingleTupleTableSlot(CreateTupleDescCopy(RelationGetDescr(table)), &TTSOpsMinimalTuple)) {}

  // Null at the end.
  TupleTableSlot* next() {
    if (rows_.empty()) return nullptr;
    CHECK_FOR_INTERRUPTS();
    codec_.get(rows_, row_);
    return row_;
  }

 private:
  static std::string_view aligned(std::string_view bytes) {
    if (reinterpret_cast<uintptr_t>(bytes.data()) % MAXIMUM_ALIGNOF == 0) return bytes;
    return {static_cast<char*>(memcpy(palloc(bytes.size()), bytes.data(), bytes.size())), bytes.size()};
  }

  remote::RowCodec codec_;
  remote::Reader rows_;
  TupleTableSlot* row_;
};

Tally insert_rows(Relation table, Batch& batch, bool indexed) {
  constexpr size_t kRowsAtOnce = 512;
  EState* state = CreateExecutorState();
  ResultRelInfo target;
  InitResultRelInfo(&target, table, 0, nullptr, 0);
  if (indexed) ExecOpenIndices(&target, false);
  BulkInsertState bulk = GetBulkInsertState();
  RowHasher hasher(RelationGetDescr(table));
  pg::Vector<TupleTableSlot*> slots;
  size_t filled = 0;
  Tally inserted;

  const auto store = [&] {
    table_multi_insert(table, slots.data(), static_cast<int>(filled), GetCurrentCommandId(true), 0, bulk);
    for (TupleTableSlot* row : std::span(slots).first(filled)) {
      list_free(pg::index_row(state, &target, row));
      inserted.add(hasher.hash(row));
    }
    ResetPerTupleExprContext(state);
    filled = 0;
  };
  while (TupleTableSlot* row = batch.next()) {
    if (filled == slots.size())
      slots.push_back(
          ExecAllocTableSlot(&state->es_tupleTable, row->tts_tupleDescriptor, table_slot_callbacks(table)));
    ExecCopySlot(slots[filled++], row);
    if (filled == kRowsAtOnce) store();
  }
  if (filled > 0) store();

  FreeBulkInsertState(bulk);
  ExecCloseIndices(&target);
  ExecResetTupleTable(state->es_tupleTable, false);
  FreeExecutorState(state);
  return inserted;
}

// How many of an index's first columns can be searched for a row's values.
int searchable_columns(Relation index) {
  if (index->rd_rel->relam != BTREE_AM_OID || !index->rd_index->indisvalid ||
      RelationGetIndexPredicate(index) != NIL) {
    return 0;
  }
  int count = 0;
  while (count < index->rd_index->indnkeyatts && index->rd_index->indkey.values[count] > 0) ++count;
  return count;
}

// A unique index if there is one, and otherwise null: a common value would make each search a scan.
Relation open_identity_index(Relation table) {
  for (Oid id : pg::each<Oid>(RelationGetIndexList(table))) {
    Relation index = index_open(id, AccessShareLock);
    if (index->rd_index->indisunique && searchable_columns(index) > 0) return index;
    index_close(index, AccessShareLock);
  }
  return nullptr;
}

void describe_search(Relation index, TupleTableSlot* row, std::span<ScanKeyData> keys) {
  for (size_t i = 0; i < keys.size(); ++i) {
    const Oid type = index->rd_opcintype[i];
    const Oid equal = get_opfamily_member(index->rd_opfamily[i], type, type, BTEqualStrategyNumber);
    bool is_null;
    const Datum value = slot_getattr(row, index->rd_index->indkey.values[i], &is_null);
    ScanKeyEntryInitialize(&keys[i], is_null ? SK_ISNULL | SK_SEARCHNULL : 0, static_cast<AttrNumber>(i + 1),
                           BTEqualStrategyNumber, InvalidOid, index->rd_indcollation[i], get_opcode(equal),
                           value);
  }
}

// Rows are told apart by their hashes. Those with equal values are interchangeable.
Tally remove_rows(Relation table, Batch& batch) {
  RowHasher hasher(RelationGetDescr(table));
  Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
  pg::HashMap<uint64, int> wanted;
  std::set<uint64, std::less<>, pg::Allocator<uint64>> gone;  // positions, which the snapshot still sees
  Tally removed;
  const auto remove_if_wanted = [&](TupleTableSlot* row) {
    const auto found = wanted.find(hasher.hash(row));
    if (found == wanted.end() || found->second == 0) return false;
    const uint64 block = ItemPointerGetBlockNumber(&row->tts_tid);
    if (!gone.insert(block << 16U | ItemPointerGetOffsetNumber(&row->tts_tid)).second) return false;
    --found->second;
    simple_table_tuple_delete(table, &row->tts_tid, snapshot);
    removed.remove(found->first);
    return true;
  };

  if (Relation index = open_identity_index(table)) {
    pg::Vector<ScanKeyData> keys(searchable_columns(index));
    const int key_count = static_cast<int>(keys.size());
    IndexScanDesc scan = pg::begin_index_scan(table, index, snapshot, key_count);
    TupleTableSlot* stored = table_slot_create(table, nullptr);
    while (TupleTableSlot* row = batch.next()) {
      ++wanted[hasher.hash(row)];
      describe_search(index, row, keys);
      index_rescan(scan, keys.data(), key_count, nullptr, 0);
      while (index_getnext_slot(scan, ForwardScanDirection, stored) && !remove_if_wanted(stored)) {
      }
    }
    ExecDropSingleTupleTableSlot(stored);
    index_endscan(scan);
    index_close(index, NoLock);
  } else {
    while (TupleTableSlot* row = batch.next()) ++wanted[hasher.hash(row)];
    pg::scan_rows(table, snapshot, remove_if_wanted);
  }
  UnregisterSnapshot(snapshot);
  return removed;
}

Oid receivers_lock() { return catalog::metadata_relation("catalog_job"); }

// A batch that arrived after its job had cleaned up would stay for good.
void admit(Oid relid, int64 attempt) {
  lock_unless_held_up(relid, RowExclusiveLock);
  LockDatabaseObject(receivers_lock(), 1, 0, ShareLock);
  if (executor::copying_attempt(relid) != attempt) {
    ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
            errmsg("node %s expects no rows of \"%s\" from this job",
                   catalog::node_name(catalog::this_node()), get_rel_name(relid)));
  }
}

void outwait_receivers(remote::Request& /*request*/) {
  LockDatabaseObject(receivers_lock(), 1, 0, ExclusiveLock);
  UnlockDatabaseObject(receivers_lock(), 1, 0, ExclusiveLock);
}

void receive_batch(remote::Request& request) {
  remote::Reader header(request.body.get_bytes());
  const Oid relid = remote::get_object(header, RelationRelationId);
  const auto action = header.get<RowAction>();
  if (const auto attempt = header.get<int64>(); attempt != kNoAttempt) admit(relid, attempt);
  Relation table = table_open(relid, RowExclusiveLock);
  Batch batch(table, request.body.rest());
  remote::Writer reply;
  pg::as_owner_of(table, [&] {
    reply.put(action == RowAction::remove ? remove_rows(table, batch)
                                          : insert_rows(table, batch, action == RowAction::insert));
  });
  table_close(table, NoLock);
  CommandCounterIncrement();
  request.reply(reply.view());
}

const remote::Service kReceiveBatch("relocate.receive_batch", receive_batch);
const remote::Service kOutwaitReceivers("relocate.outwait_receivers", outwait_receivers);

}  // namespace

void begin_batch(remote::Writer& batch, Oid relid, RowAction action, int64 attempt) {
  remote::Writer header;
  remote::put_object(header, RelationRelationId, relid);
  header.put(action);
  header.put(attempt);
  while ((sizeof(uint32) + header.size()) % MAXIMUM_ALIGNOF != 0) header.put('\0');
  batch.clear();
  batch.put_bytes(header.view());
}

remote::Call* send_batch(NodeId node, int64 attempt, const remote::Writer& batch) {
  const auto access = attempt == kNoAttempt ? remote::Access::write : remote::Access::detached;
  return remote::start(node, kReceiveBatch, access, batch.view());
}

bool finds_rows_by_index(Oid relid) {
  Relation table = table_open(relid, AccessShareLock);
  Relation index = open_identity_index(table);
  if (index) index_close(index, AccessShareLock);
  table_close(table, AccessShareLock);
  return index != nullptr;
}

void wait_for_receivers() { call_all(catalog::node_ids(), kOutwaitReceivers, remote::Access::read, {}); }

}  // namespace colocate::relocate
