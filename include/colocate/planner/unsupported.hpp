// What has no meaning across nodes, and is refused.
#pragma once

#include "colocate/pg/query.hpp"

namespace colocate::planner {

// A table whose TABLESAMPLE depends on outer rows cannot be moved once for all of them.
[[noreturn]] void refuse_correlated_sample();

// Only a write gets this far with such a cast, as it cannot leave that part to the coordinator.
[[noreturn]] void refuse_oid_cast();

// A table that inherits from one that is not distributed would be read on this node alone.
void refuse_distributed_child(const RangeTblEntry* entry);

}  // namespace colocate::planner
