#include "colocate/executor/row_finder.hpp"

#include "colocate/catalog/cache.hpp"

namespace colocate::executor {
namespace {

Oid immediate_primary_key(const ResultRelInfo* table) {
  for (Relation index : std::span(table->ri_IndexRelationDescs, table->ri_NumIndices)) {
    if (index->rd_index->indisprimary && index->rd_index->indimmediate &&
        index->rd_rel->relam == BTREE_AM_OID) {
      return RelationGetRelid(index);
    }
  }
  return InvalidOid;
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

bool same_image(TupleTableSlot* a, TupleTableSlot* b) {
  slot_getallattrs(a);
  slot_getallattrs(b);
  for (int i = 0; i < a->tts_nvalid; ++i) {
    const auto* column = TupleDescAttr(a->tts_tupleDescriptor, i);
    if (column->attisdropped || (a->tts_isnull[i] && b->tts_isnull[i])) continue;
    if (a->tts_isnull[i] || b->tts_isnull[i] ||
        !datum_image_eq(a->tts_values[i], b->tts_values[i], column->attbyval, column->attlen)) {
      return false;
    }
  }
  return true;
}

}  // namespace

RowFinder::Positions& RowFinder::positions_in(Relation table, TupleTableSlot* scratch) {
  Positions*& positions = positions_[RelationGetRelid(table)];
  if (positions) return *positions;
  return *pg::in_context(state_->es_query_cxt, [&] {
    positions = pg::make<Positions>();
    SnapshotData dirty;
    InitDirtySnapshot(dirty);
    TableScanDesc scan = table_beginscan(table, &dirty, 0, nullptr);
    while (table_scan_getnextslot(scan, ForwardScanDirection, scratch)) {
      (*positions)[image_hash(scratch)].push_back(scratch->tts_tid);
    }
    table_endscan(scan);
    return positions;
  });
}

// Equal rows are interchangeable, so any that no other transaction is writing will do.
bool RowFinder::find_equal(Relation table, TupleTableSlot* row, TupleTableSlot* found) {
  Positions& positions = positions_in(table, found);
  const auto entry = positions.find(image_hash(row));
  if (entry == positions.end()) return false;
  auto& candidates = entry->second;
  for (;;) {
    TransactionId writer = InvalidTransactionId;
    for (size_t i = candidates.size(); i-- > 0;) {
      SnapshotData dirty;
      InitDirtySnapshot(dirty);
      if (!table_tuple_fetch_row_version(table, &candidates[i], &dirty, found) || !same_image(row, found)) {
        continue;
      }
      if (TransactionIdIsValid(dirty.xmin) || TransactionIdIsValid(dirty.xmax)) {
        writer = TransactionIdIsValid(dirty.xmin) ? dirty.xmin : dirty.xmax;
        continue;
      }
      TM_FailureData failure;
      if (table_tuple_lock(table, &candidates[i], SnapshotAny, found, GetCurrentCommandId(true),
                           LockTupleExclusive, LockWaitSkip, 0, &failure) == TM_Ok) {
        candidates.erase(candidates.begin() + static_cast<ptrdiff_t>(i));
        return true;
      }
    }
    if (!TransactionIdIsValid(writer)) return false;
    XactLockTableWait(writer, nullptr, nullptr, XLTW_None);
  }
}

ItemPointerData RowFinder::find(ResultRelInfo* table, TupleTableSlot* row) {
  Relation relation = table->ri_RelationDesc;
  TupleTableSlot* found = ExecGetTriggerOldSlot(state_, table);
  const Oid key = immediate_primary_key(table);
  slot_getallattrs(row);
  if (OidIsValid(key) ? RelationFindReplTupleByIndex(relation, key, LockTupleKeyShare, row, found)
                      : find_equal(relation, row, found)) {
    return found->tts_tid;
  }
  ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
          errmsg("the copy of reference table \"%s\" on node %s lacks a row",
                 RelationGetRelationName(relation), catalog::node_name(catalog::this_node())),
          errhint("Make new copies with undistribute_table and create_reference_table."));
  pg_unreachable();
}

}  // namespace colocate::executor
