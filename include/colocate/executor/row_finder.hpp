// Finds this node's copy of a reference table's row.
#pragma once

#include "colocate/pg/memory.hpp"

namespace colocate::executor {

class RowFinder {
 public:
  explicit RowFinder(EState* state) : state_(state) {}

  // The position of a live row equal to `row`, which the caller then updates or deletes. It works by primary
  // key, or else by comparing whole rows. A transaction that has ended on the home node may still be
  // committing here, so it waits for rows in flux.
  ItemPointerData find(ResultRelInfo* table, TupleTableSlot* row);

  void close();

 private:
  void open(ResultRelInfo* table);
  bool follows_last(TupleTableSlot* row, TupleTableSlot* found);
  bool find_by_key(TupleTableSlot* row, TupleTableSlot* found);

  EState* state_;
  ResultRelInfo* table_ = nullptr;
  IndexScanDesc scan_ = nullptr;  // of its primary key
  pg::Vector<ScanKeyData> keys_;
  SnapshotData dirty_{};
  ItemPointerData last_{};
};

}  // namespace colocate::executor
