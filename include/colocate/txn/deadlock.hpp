// Deadlocks that span nodes. Each node ends those whose newest wait is its own.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::txn {

// Calls `visit` with the database of each lock wait that has outlasted deadlock_timeout and may involve other
// nodes. It reads only shared memory.
void each_database_with_long_wait(void (*visit)(Oid));

// Runs its own transactions.
void break_deadlocks();

}  // namespace colocate::txn
