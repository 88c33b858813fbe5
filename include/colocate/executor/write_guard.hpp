// Keeps every written row where it belongs.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::executor {

// Prepares a statement that writes this node's own rows, modifying CTEs included, for planning. Rows whose
// key ends up belonging to another node will move there, and changes to a reference table will reach its
// other copies.
void guard_writes(Query* query);

}  // namespace colocate::executor
