// Finds this node's copy of a reference table's row.
#pragma once

#include "colocate/pg/memory.hpp"

namespace colocate::executor {

// Works by primary key, or else by comparing whole rows. A transaction that has ended on the home node may
// still be committing here, so it waits for rows in flux. Lives in the memory of `state`.
class RowFinder {
 public:
  explicit RowFinder(EState* state) : state_(state) {}

  // The position of a live row equal to `row`, which the caller then updates or deletes.
  ItemPointerData find(ResultRelInfo* table, TupleTableSlot* row);

 private:
  using Positions = pg::HashMap<uint32, pg::Vector<ItemPointerData>>;  // by hash of the whole row

  Positions& positions_in(Relation table, TupleTableSlot* scratch);
  bool find_equal(Relation table, TupleTableSlot* row, TupleTableSlot* found);

  EState* state_;
  pg::HashMap<Oid, Positions*> positions_;
};

}  // namespace colocate::executor
