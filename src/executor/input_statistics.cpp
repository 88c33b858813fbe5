#include "colocate/executor/input_statistics.hpp"

#include "colocate/executor/input_rows.hpp"
#include "colocate/pg/analyze.hpp"

extern "C" {
#include "common/pg_prng.h"
}

namespace colocate::executor {
namespace {

// As default_statistics_target: this many common values, from a sample of 300 times as many rows.
constexpr int kTarget = 20;
constexpr uint64 kSampleRows = uint64{300} * kTarget;

}  // namespace

InputStatistics::InputStatistics(const RowBlocks& blocks, uint64 rows, TupleDesc columns)
    : columns_(columns), rows_(static_cast<double>(rows)), computed_(columns->natts) {
  // One row from a random place in each stretch, so that a pattern in the rows cannot mislead.
  const uint64 stretch =
      1 + std::max(rows / kSampleRows, blocks.bytes() / (static_cast<uint64>(work_mem) * 1024));
  pg_prng_state random;
  pg_prng_seed(&random, rows);
  TupleTableSlot* row = MakeSingleTupleTableSlot(columns, &TTSOpsVirtual);
  remote::RowCodec codec(columns);
  remote::Writer buffer;
  uint64 position = 0;
  uint64 wanted = 0;
  for (size_t i = 0; i < blocks.count(); ++i) {
    CHECK_FOR_INTERRUPTS();
    for (remote::Reader block(blocks.read(i, buffer)); !block.empty(); ++position) {
      if (position != wanted) {
        remote::RowCodec::take(block);
        continue;
      }
      codec.get(block, row);
      sample_.push_back(ExecCopySlotHeapTuple(row));
      wanted = sample_.size() * stretch + pg_prng_uint64_range(&random, 0, stretch - 1);
    }
  }
}

HeapTuple InputStatistics::of_column(AttrNumber column) {
  std::optional<HeapTuple>& known = computed_.at(column - 1);
  if (!known) {
    // Comparing anonymous records may fail where the query itself would not.
    const Oid type = TupleDescAttr(columns_, column - 1)->atttypid;
    if (get_typtype(type) == TYPTYPE_PSEUDO) return nullptr;
    known = pg::in_context(sample_.get_allocator().context,
                           [&] { return pg::column_statistics(columns_, column, kTarget, sample_, rows_); });
  }
  return *known;
}

int InputStatistics::width_of(AttrNumber column) const {
  size_t total = 0;
  for (HeapTuple row : sample_) {
    bool null = false;
    const Datum value = heap_getattr(row, column, columns_, &null);
    total += null ? 0 : VARSIZE_ANY(DatumGetPointer(value));
  }
  return static_cast<int>(total / std::max<size_t>(sample_.size(), 1));
}

bool input_column_statistics(const RangeTblEntry* entry, AttrNumber column, VariableStatData* result) {
  if (!is_input(entry) || column <= 0) return false;
  InputStatistics* statistics = InputRows::statistics_of(entry->enrname);
  // EXPLAIN has no rows to look at. The side that moves is most often the one that is referred to.
  result->isunique = statistics == nullptr;
  result->statsTuple = statistics ? statistics->of_column(column) : nullptr;
  result->freefunc = [](HeapTuple) {};
  result->acl_ok = false;  // only leakproof functions may see the values
  return true;
}

}  // namespace colocate::executor
