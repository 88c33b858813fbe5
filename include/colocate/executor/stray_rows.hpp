// Rows that a statement wrote here with a key that another node owns.
#pragma once

#include "colocate/executor/row_watch.hpp"

namespace colocate::executor {

// A watcher that moves such rows of `write` to their owners. It lives in the current memory context.
RowWatcher* watch_for_strays(const ModifyTableState* write);

}  // namespace colocate::executor
