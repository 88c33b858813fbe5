// Finds this node's copy of a reference table's row.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::executor {

// The position of a live row equal to `row`, which the caller then updates or deletes. It works by primary
// key, or else by comparing whole rows. A transaction that has ended on the home node may still be committing
// here, so it waits for rows in flux.
ItemPointerData find_copy_of(EState* state, ResultRelInfo* table, TupleTableSlot* row);

}  // namespace colocate::executor
