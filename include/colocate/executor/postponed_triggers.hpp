// PostgreSQL fires a queue of AFTER triggers whole, so held triggers fire node by node. Where the order of
// the rows matters, a node keeps their triggers out of the queue, and adds them a few writes at a time.
#pragma once

#include "colocate/pg/memory.hpp"

namespace colocate::executor {

// Lives in the memory context that is current when it is made.
class PostponedTriggers {
 public:
  void begin_write() { rows_by_write_.push_back(0); }

  // Takes the AFTER ROW triggers of the rows that the latest write, an INSERT, stores in `target`.
  void take_over(ResultRelInfo* target, EState* state);

  // Adds the triggers of the oldest `writes` to PostgreSQL's current queue.
  void queue(uint32 writes);

  bool empty() const { return next_write_ == rows_by_write_.size(); }

 private:
  class Recorder;
  struct Row {
    Oid table;
    ItemPointerData before;  // valid if ON CONFLICT updated the row
    ItemPointerData after;
    Bitmapset* updated_columns;
  };
  static void queue(Row row);

  MemoryContext memory_ = CurrentMemoryContext;
  pg::Vector<Row> rows_;
  pg::Vector<uint32> rows_by_write_;
  size_t next_row_ = 0;
  size_t next_write_ = 0;
};

}  // namespace colocate::executor
