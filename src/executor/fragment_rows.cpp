#include "colocate/executor/fragment_rows.hpp"

namespace colocate::executor {

FragmentRows::FragmentRows(Dispatch& dispatch, const List* order, TupleTableSlot* slot)
    : dispatch_(dispatch) {
  TupleDesc columns = slot->tts_tupleDescriptor;
  const size_t count = order == NIL ? 1 : dispatch.nodes().size();
  for (size_t i = 0; i < count; ++i) {
    streams_.push_back(
        {remote::RowCodec(columns), i == 0 ? slot : MakeSingleTupleTableSlot(columns, &TTSOpsVirtual)});
  }
  if (count == 1) return;

  sort_keys_.reserve(list_length(order));
  for (const auto* clause : pg::each<SortGroupClause>(order)) {
    SortSupportData& key = sort_keys_.emplace_back();
    key.ssup_cxt = CurrentMemoryContext;
    key.ssup_attno = static_cast<AttrNumber>(clause->tleSortGroupRef);
    key.ssup_collation = TupleDescAttr(columns, key.ssup_attno - 1)->attcollation;
    key.ssup_nulls_first = clause->nulls_first;
    PrepareSortSupportFromOrderingOp(clause->sortop, &key);
  }
  // The heap keeps its greatest element first.
  const binaryheap_comparator reversed = [](Datum a, Datum b, void* rows) {
    auto* self = static_cast<FragmentRows*>(rows);
    return self->compare(self->streams_[b], self->streams_[a]);
  };
  heap_ = binaryheap_allocate(static_cast<int>(count), reversed, this);
}

int FragmentRows::compare(const Stream& a, const Stream& b) {
  for (SortSupportData& key : sort_keys_) {
    const int column = key.ssup_attno - 1;
    const int order = ApplySortComparator(a.row->tts_values[column], a.row->tts_isnull[column],
                                          b.row->tts_values[column], b.row->tts_isnull[column], &key);
    if (order != 0) return order;
  }
  return 0;
}

bool FragmentRows::advance(size_t index) {
  Stream& stream = streams_[index];
  while (stream.chunk.empty()) {
    const auto chunk = heap_ ? dispatch_.next_rows(index) : dispatch_.next_rows();
    if (!chunk) return false;
    stream.chunk = remote::Reader(*chunk);
  }
  stream.codec.get(stream.chunk, stream.row);
  return true;
}

TupleTableSlot* FragmentRows::next_merged() {
  if (!std::exchange(started_, true)) {
    for (size_t index = 0; index < streams_.size(); ++index) {
      if (advance(index)) binaryheap_add_unordered(heap_, index);
    }
    binaryheap_build(heap_);
  } else if (!binaryheap_empty(heap_)) {
    const Datum last = binaryheap_first(heap_);
    advance(last) ? binaryheap_replace_first(heap_, last) : static_cast<void>(binaryheap_remove_first(heap_));
  }
  return binaryheap_empty(heap_) ? nullptr : streams_[binaryheap_first(heap_)].row;
}

TupleTableSlot* FragmentRows::next() {
  if (heap_ != nullptr) return next_merged();
  return advance(0) ? streams_[0].row : nullptr;
}

}  // namespace colocate::executor
