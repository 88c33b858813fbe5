#include "colocate/executor/row_finder.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/pg/registry.hpp"
#include "colocate/pg/storage.hpp"

extern "C" {
#include "storage/bufmgr.h"
}

namespace colocate::executor {
namespace {

Relation immediate_primary_key(const ResultRelInfo* table) {
  for (Relation index : std::span(table->ri_IndexRelationDescs, table->ri_NumIndices)) {
    if (index->rd_index->indisprimary && index->rd_index->indimmediate &&
        index->rd_rel->relam == BTREE_AM_OID) {
      return index;
    }
  }
  return nullptr;
}

// Stored bytes are compared, since not every type has an equality, and 1.0 must not stand for 1.00.
uint32 image_hash(TupleTableSlot* row) {
  slot_getallattrs(row);
  uint32 hash = 0;
  for (int i = 0; i < row->tts_nvalid; ++i) {
    const auto* column = TupleDescAttr(row->tts_tupleDescriptor, i);
    if (column->attisdropped || row->tts_isnull[i]) continue;
    hash = hash_combine(hash, datum_image_hash(row->tts_values[i], column->attbyval, column->attlen));
  }
  return hash;
}

bool same_image(const TupleTableSlot* a, const TupleTableSlot* b, int i) {
  const auto* column = TupleDescAttr(a->tts_tupleDescriptor, i);
  if (column->attisdropped || (a->tts_isnull[i] && b->tts_isnull[i])) return true;
  return !a->tts_isnull[i] && !b->tts_isnull[i] &&
         datum_image_eq(a->tts_values[i], b->tts_values[i], column->attbyval, column->attlen);
}

bool same_image(TupleTableSlot* a, TupleTableSlot* b) {
  slot_getallattrs(a);
  slot_getallattrs(b);
  for (int i = 0; i < a->tts_nvalid; ++i) {
    if (!same_image(a, b, i)) return false;
  }
  return true;
}

// Where the rows of a table without a key were when it was last read. It serves for the rest of the
// transaction, so that a large write reads the table once. A position is only a hint, checked before use.
class RowIndex {
 public:
  // Null if there is none yet.
  static RowIndex* of(Relation table) {
    for (auto* index : pg::each<RowIndex>(all_)) {
      if (index->table_ == RelationGetRelid(table)) return index;
    }
    return nullptr;
  }

  static RowIndex* build(Relation table, TupleTableSlot* scratch) {
    if (const RowIndex* old = of(table)) MemoryContextDelete(old->context_);
    MemoryContext context = pg::new_context(CurTransactionContext, "colocate row index");
    auto* index = pg::in_context(context, [] { return pg::make<RowIndex>(); });
    index->read(table, scratch);
    pg::enlist(all_, index, context);
    return index;
  }

  // Equal rows are interchangeable, so this locks any that no other transaction is writing. Failing that,
  // `writer` is such a transaction, if there is one.
  bool claim(Relation table, TupleTableSlot* row, TupleTableSlot* found, TransactionId& writer) {
    const auto [first, end] = std::equal_range(entries_.begin(), entries_.end(), Entry{image_hash(row)});
    if (first == end) return false;
    const BlockNumber pages = RelationGetNumberOfBlocks(table);
    for (auto entry = first + first->claimed; entry != end; ++entry) {
      SnapshotData dirty;
      InitDirtySnapshot(dirty);
      if (ItemPointerGetBlockNumber(&entry->position) >= pages ||
          !table_tuple_fetch_row_version(table, &entry->position, &dirty, found) || !same_image(row, found)) {
        continue;
      }
      TM_FailureData failure;
      if (TransactionIdIsValid(dirty.xmin) || TransactionIdIsValid(dirty.xmax)) {
        writer = TransactionIdIsValid(dirty.xmin) ? dirty.xmin : dirty.xmax;
      } else if (table_tuple_lock(table, &entry->position, SnapshotAny, found, GetCurrentCommandId(true),
                                  LockTupleExclusive, LockWaitSkip, 0, &failure) == TM_Ok) {
        std::swap(entry->position, (first + first->claimed++)->position);
        return true;
      }
    }
    return false;
  }

 private:
  struct Entry {
    uint32 hash;
    uint32 claimed;  // in the first entry with this hash: how many of them, from the front, are used up
    ItemPointerData position;

    bool operator<(const Entry& other) const { return hash < other.hash; }
  };

  void read(Relation table, TupleTableSlot* row) {
    table_ = RelationGetRelid(table);
    SnapshotData dirty;
    InitDirtySnapshot(dirty);
    TableScanDesc scan = table_beginscan(table, &dirty, 0, nullptr);
    while (table_scan_getnextslot(scan, ForwardScanDirection, row)) {
      CHECK_FOR_INTERRUPTS();
      entries_.push_back({image_hash(row), 0, row->tts_tid});
    }
    table_endscan(scan);
    std::sort(entries_.begin(), entries_.end());
  }

  static inline List* all_ = NIL;
  MemoryContext context_ = CurrentMemoryContext;
  Oid table_ = InvalidOid;
  pg::Vector<Entry> entries_;
};

bool find_equal(Relation table, TupleTableSlot* row, TupleTableSlot* found) {
  TransactionId writer = InvalidTransactionId;
  RowIndex* index = RowIndex::of(table);
  if (index && index->claim(table, row, found, writer)) return true;
  index = RowIndex::build(table, found);
  for (;;) {
    writer = InvalidTransactionId;
    if (index->claim(table, row, found, writer)) return true;
    if (!TransactionIdIsValid(writer)) return false;
    XactLockTableWait(writer, nullptr, nullptr, XLTW_None);
  }
}

}  // namespace

void RowFinder::open(ResultRelInfo* table) {
  close();
  table_ = table;
  ItemPointerSetInvalid(&last_);
  Relation index = immediate_primary_key(table);
  if (index == nullptr) return;
  keys_.resize(IndexRelationGetNumberOfKeyAttributes(index));
  for (size_t i = 0; i < keys_.size(); ++i) {
    const Oid type = index->rd_opcintype[i];
    const Oid equals = get_opfamily_member(index->rd_opfamily[i], type, type, BTEqualStrategyNumber);
    ScanKeyEntryInitialize(&keys_[i], 0, static_cast<AttrNumber>(i + 1), BTEqualStrategyNumber, InvalidOid,
                           index->rd_indcollation[i], get_opcode(equals), 0);
  }
  InitDirtySnapshot(dirty_);
  scan_ = pg::begin_index_scan(table->ri_RelationDesc, index, &dirty_, static_cast<int>(keys_.size()));
}

void RowFinder::close() {
  if (scan_ != nullptr) index_endscan(std::exchange(scan_, nullptr));
}

// Copies mostly store their rows in the same order, so in a large write the next row often follows the last.
bool RowFinder::follows_last(TupleTableSlot* row, TupleTableSlot* found) {
  if (!ItemPointerIsValid(&last_)) return false;
  ItemPointerSetOffsetNumber(&last_, ItemPointerGetOffsetNumber(&last_) + 1);
  if (!table_tuple_fetch_row_version(table_->ri_RelationDesc, &last_, &dirty_, found) ||
      TransactionIdIsValid(dirty_.xmin) || TransactionIdIsValid(dirty_.xmax)) {
    return false;
  }
  slot_getallattrs(found);
  const std::span<const int16> key(scan_->indexRelation->rd_index->indkey.values, keys_.size());
  return std::all_of(key.begin(), key.end(), [&](int column) { return same_image(row, found, column - 1); });
}

// The home node's row lock keeps other writers out, but the last one may still be committing here.
bool RowFinder::find_by_key(TupleTableSlot* row, TupleTableSlot* found) {
  for (size_t i = 0; i < keys_.size(); ++i)
    keys_[i].sk_argument = row->tts_values[scan_->indexRelation->rd_index->indkey.values[i] - 1];
  for (;;) {
    index_rescan(scan_, keys_.data(), static_cast<int>(keys_.size()), nullptr, 0);
    if (!index_getnext_slot(scan_, ForwardScanDirection, found)) return false;
    const TransactionId writer = TransactionIdIsValid(dirty_.xmin) ? dirty_.xmin : dirty_.xmax;
    if (!TransactionIdIsValid(writer)) return true;
    XactLockTableWait(writer, nullptr, nullptr, XLTW_None);
  }
}

ItemPointerData RowFinder::find(ResultRelInfo* table, TupleTableSlot* row) {
  Relation relation = table->ri_RelationDesc;
  TupleTableSlot* found = ExecGetTriggerOldSlot(state_, table);
  slot_getallattrs(row);
  if (table != table_) pg::in_context(state_->es_query_cxt, [&] { open(table); });
  const auto by_key = [&] { return find_by_key(row, found); };
  if (scan_ ? follows_last(row, found) || pg::in_context(state_->es_query_cxt, by_key)
            : find_equal(relation, row, found)) {
    return last_ = found->tts_tid;
  }
  ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
          errmsg("the copy of reference table \"%s\" on node %s lacks a row",
                 RelationGetRelationName(relation), catalog::node_name(catalog::this_node())),
          errhint("Make new copies with undistribute_table and create_reference_table."));
  pg_unreachable();
}

}  // namespace colocate::executor
