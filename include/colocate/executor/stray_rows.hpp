// Rows that a statement wrote here with a key that another node owns.
#pragma once

#include "colocate/catalog/cache.hpp"
#include "colocate/executor/row_watch.hpp"
#include "colocate/pg/memory.hpp"

namespace colocate::executor {

struct Stray {
  NodeId owner;
  Oid table;
  ItemPointerData position;
};
using Strays = pg::Vector<Stray>;

// Sends the rows to their owners, and empties the list.
void move_strays(Strays& strays);

// A watcher that moves such rows of `write`, or leaves the updated ones in `later` unless that is null: their
// new keys may be taken until the other nodes have written. It lives in the current memory context.
RowWatcher* watch_for_strays(const ModifyTableState* write, Strays* later);

}  // namespace colocate::executor
