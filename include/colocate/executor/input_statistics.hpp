// Column statistics of a fragment's inputs, from the rows themselves. Without them the planner takes every
// column for 200 wide values, and hashes a large table rather than a small input, or an input that is all one
// key.
#pragma once

#include "colocate/executor/row_blocks.hpp"

extern "C" {
#include "utils/selfuncs.h"
}

namespace colocate::executor {

// Works each column out when the planner first asks, in the context that is current at construction.
class InputStatistics {
 public:
  InputStatistics(const RowBlocks& blocks, uint64 rows, TupleDesc columns);

  // A row as in pg_statistic, or null.
  HeapTuple of_column(AttrNumber column);

  // The mean size of a column of variable length.
  int width_of(AttrNumber column) const;

 private:
  TupleDesc columns_;
  double rows_;
  pg::Vector<HeapTuple> sample_;
  pg::Vector<std::optional<HeapTuple>> computed_;
};

// For get_relation_stats_hook.
bool input_column_statistics(const RangeTblEntry* entry, AttrNumber column, VariableStatData* result);

}  // namespace colocate::executor
