// Sees each row that a statement writes, right after it is stored.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::executor {

// An insert has no old row and a delete no new one. `table` holds the row, so it is never partitioned.
struct RowChange {
  Relation table;
  TupleTableSlot* old_row;
  TupleTableSlot* new_row;
};

class RowWatcher {
 public:
  // Runs in a short-lived memory context.
  virtual void changed(const RowChange& change) = 0;

  // The statement has written its last row, and no AFTER trigger has fired yet.
  virtual void settle() = 0;

 protected:
  ~RowWatcher() = default;
};

// Reports the changes to `target` for the rest of its statement. Allocates in the current context.
void watch_rows(ResultRelInfo* target, RowWatcher* watcher);

}  // namespace colocate::executor
