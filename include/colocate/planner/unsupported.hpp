// What has no meaning across nodes, and is refused.
#pragma once

#include "colocate/pg/query.hpp"

namespace colocate::planner {

// A table whose TABLESAMPLE depends on outer rows cannot be moved once for all of them.
[[noreturn]] void refuse_correlated_sample();

// A table that inherits from one that is not distributed would be read on this node alone.
void refuse_distributed_child(const RangeTblEntry* entry);

}  // namespace colocate::planner
