// A write to a reference table runs on the home node. The other nodes get the resulting rows, so volatile
// functions and triggers cannot make the copies differ.
#pragma once

#include "colocate/executor/row_watch.hpp"

namespace colocate::executor {

// A watcher that repeats each change on the other nodes. It lives in the current memory context.
RowWatcher* watch_reference_table();

// Sends what running statements have changed so far. Call it before a nested statement, and before a
// fragment whose foreign keys may need the changes.
void send_reference_changes();

// Changes that were sent inside a subtransaction but made outside it must be sent again if it aborts.
void resend_reference_changes(SubTransactionId aborted);

}  // namespace colocate::executor
