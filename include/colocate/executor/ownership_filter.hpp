// While rows move, a node holds some that it does not own: its strays.
#pragma once

#include "colocate/executor/moving_tables.hpp"

namespace colocate::executor {

// Makes every scan in a query over this node's own rows skip the strays. Does nothing to tables at rest.
void add_ownership_filter(Query* query);

// A row whose key now belongs to another node is written here first, and then moved. This keeps it out of the
// unique indexes of `target`, where it could clash with an out-of-date stray. `speculative` is for ON
// CONFLICT.
void keep_passing_rows_from_strays(ResultRelInfo* target, bool speculative);

// The body of colocate.owns_row(table, key values).
bool owns_row(FunctionCallInfo call);

}  // namespace colocate::executor
