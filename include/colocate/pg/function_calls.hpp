// The functions that an expression or a table runs, those that it does not name included.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::pg {

// Looks into the checks of domains and the parts of aggregates too.
bool any_call(const void* tree, const std::function<bool(Oid)>& test);

// The CHECK constraints and trigger conditions of a table and its partitions.
List* conditions_of(Oid table);

}  // namespace colocate::pg
