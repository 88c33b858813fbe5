// Stores rows a page at a time.
#pragma once

#include "colocate/pg/memory.hpp"

namespace colocate::executor {

// Lives as long as `state`. The target's indexes must be open.
class InsertBuffer {
 public:
  // `options` and `bulk` are those of table_multi_insert.
  InsertBuffer(EState* state, ResultRelInfo* target, CommandId command, int options = 0,
               BulkInsertState bulk = nullptr);

  // Returns the buffer's copy of the row, which the caller may still change.
  TupleTableSlot* add(TupleTableSlot* row);
  bool full() const;

  // Stores the rows, and resets the per-tuple memory. `index` is then called for each row, in order.
  void flush(const std::function<void(TupleTableSlot*)>& index);

  // What `index` does in an ordinary insert: adds index entries and queues AFTER ROW triggers.
  void index_and_queue(TupleTableSlot* row);

  ResultRelInfo* target() const { return target_; }

 private:
  EState* state_;
  ResultRelInfo* target_;
  CommandId command_;
  int options_;
  BulkInsertState bulk_;
  TupleDesc columns_;
  pg::Vector<TupleTableSlot*> slots_;
  size_t count_ = 0;
  size_t bytes_ = 0;
};

}  // namespace colocate::executor
