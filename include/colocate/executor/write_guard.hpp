// Keeps every written row where it belongs.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::executor {

// Whether the write can leave a row with a key that another node owns.
bool may_stray(const Query* write);

// Prepares a statement that writes this node's own rows, modifying CTEs included, for planning. Rows whose
// key ends up belonging to another node will move there, and changes to a reference table will reach its
// other copies.
void guard_writes(Query* query);

// Call the first once a statement has started, and the second before it finishes.
void start_guards(QueryDesc* statement);
void settle_guards(QueryDesc* statement);

// Extends the guards of the statement that owns `query_context` to partitions it has opened since.
void guard_new_partitions(MemoryContext query_context);

}  // namespace colocate::executor
