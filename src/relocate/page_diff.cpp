#include "colocate/relocate/page_diff.hpp"

extern "C" {
#include "storage/bufmgr.h"
}

namespace colocate::relocate {

PageDiff::PageDiff(Relation table, Snapshot seeing, Snapshot not_seeing, Snapshot newest)
    : table_(table),
      seeing_(seeing),
      not_seeing_(not_seeing),
      newest_(newest),
      strategy_(GetAccessStrategy(BAS_BULKREAD)),
      slot_(MakeSingleTupleTableSlot(RelationGetDescr(table), &TTSOpsHeapTuple)) {
  rows_.reserve(MaxHeapTuplesPerPage);
}

bool PageDiff::is_unsettled(HeapTupleHeader row) const {
  const auto unseen = [&](TransactionId id) {
    return TransactionIdIsNormal(id) && XidInMVCCSnapshot(id, newest_);
  };
  if (unseen(HeapTupleHeaderGetXmin(row))) return true;
  if ((row->t_infomask & HEAP_XMAX_INVALID) != 0 || HEAP_XMAX_IS_LOCKED_ONLY(row->t_infomask)) return false;
  return unseen(HeapTupleHeaderGetUpdateXid(row));
}

void PageDiff::read(BlockNumber block) {
  CHECK_FOR_INTERRUPTS();
  ExecClearTuple(slot_);
  if (BufferIsValid(buffer_)) ReleaseBuffer(buffer_);
  rows_.clear();
  position_ = 0;
  unsettled_ = false;
  buffer_ = ReadBufferExtended(table_, MAIN_FORKNUM, block, RBM_NORMAL, strategy_);
  LockBuffer(buffer_, BUFFER_LOCK_SHARE);
  Page page = BufferGetPage(buffer_);
  const bool all_visible = PageIsAllVisible(page);
  const OffsetNumber last = all_visible && not_seeing_ ? 0 : PageGetMaxOffsetNumber(page);
  for (OffsetNumber offset = FirstOffsetNumber; offset <= last; ++offset) {
    ItemId item = PageGetItemId(page, offset);
    if (!ItemIdIsNormal(item)) continue;
    HeapTupleData row{.t_len = ItemIdGetLength(item),
                      .t_tableOid = RelationGetRelid(table_),
                      .t_data = reinterpret_cast<HeapTupleHeader>(PageGetItem(page, item))};
    ItemPointerSet(&row.t_self, block, offset);
    const auto seen_by = [&](Snapshot snapshot) {
      return snapshot && (all_visible || HeapTupleSatisfiesVisibility(&row, snapshot, buffer_));
    };
    if (seen_by(seeing_) && !seen_by(not_seeing_)) rows_.push_back(row);
    unsettled_ = unsettled_ || (!all_visible && is_unsettled(row.t_data));
  }
  LockBuffer(buffer_, BUFFER_LOCK_UNLOCK);
}

TupleTableSlot* PageDiff::next() {
  return position_ < rows_.size() ? ExecStoreHeapTuple(&rows_[position_++], slot_, false) : nullptr;
}

void PageDiff::close() {
  ExecDropSingleTupleTableSlot(slot_);
  if (BufferIsValid(buffer_)) ReleaseBuffer(buffer_);
  FreeAccessStrategy(strategy_);
}

}  // namespace colocate::relocate
