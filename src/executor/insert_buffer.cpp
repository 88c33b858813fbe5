#include "colocate/executor/insert_buffer.hpp"

#include "colocate/pg/writing.hpp"

namespace colocate::executor {

// A private descriptor spares each slot a pin on the table's.
InsertBuffer::InsertBuffer(EState* state, ResultRelInfo* target, CommandId command, int options,
                           BulkInsertState bulk)
    : state_(state),
      target_(target),
      command_(command),
      options_(options),
      bulk_(bulk),
      columns_(pg::in_context(
          state->es_query_cxt,
          [&] { return CreateTupleDescCopyConstr(RelationGetDescr(target->ri_RelationDesc)); })),
      slots_(state->es_query_cxt) {}

TupleTableSlot* InsertBuffer::add(TupleTableSlot* row) {
  if (count_ == slots_.size()) {
    slots_.push_back(pg::in_context(state_->es_query_cxt, [&] {
      return ExecAllocTableSlot(&state_->es_tupleTable, columns_,
                                table_slot_callbacks(target_->ri_RelationDesc));
    }));
  }
  TupleTableSlot* copy = ExecCopySlot(slots_[count_++], row);
  bytes_ += TTS_IS_BUFFERTUPLE(copy) ? ExecFetchSlotHeapTuple(copy, true, nullptr)->t_len : 0;
  return copy;
}

bool InsertBuffer::full() const {
  constexpr size_t kRows = 1000;
  constexpr size_t kBytes = size_t{64} * 1024;
  return count_ >= kRows || bytes_ >= kBytes;
}

void InsertBuffer::flush(const std::function<void(TupleTableSlot*)>& index) {
  const std::span rows(slots_.data(), std::exchange(count_, 0));
  bytes_ = 0;
  if (rows.empty()) return;
  CHECK_FOR_INTERRUPTS();
  pg::in_context(GetPerTupleMemoryContext(state_), [&] {
    table_multi_insert(target_->ri_RelationDesc, rows.data(), static_cast<int>(rows.size()), command_,
                       options_, bulk_);
    for (TupleTableSlot* row : rows) {
      ResetPerTupleExprContext(state_);
      index(row);
    }
  });
}

void InsertBuffer::index_and_queue(TupleTableSlot* row) {
  ExecARInsertTriggers(state_, target_, row, pg::index_row(state_, target_, row), nullptr);
}

}  // namespace colocate::executor
