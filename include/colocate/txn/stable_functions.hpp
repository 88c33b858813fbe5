// Which plans call a STABLE function that may read other nodes.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::txn {

// A function's queries are unknown until they run, so this goes by the words of its source: it may read other
// nodes if it names a table that is there, a view, EXECUTE, or another such function.
bool calls_stable_reader(const PlannedStmt* plan);

}  // namespace colocate::txn
