// Deadlocks that span nodes. Each node ends those whose newest wait is its own.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::txn {

// Calls `visit` with the database of each lock wait that may involve other nodes, and the time, on
// pg::steady_clock, at which the wait has lasted deadlock_timeout. It reads only shared memory.
void each_lock_wait(void (*visit)(Oid database, int64 overdue_at));

// Runs its own transactions.
void break_deadlocks();

}  // namespace colocate::txn
