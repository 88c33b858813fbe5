// Vacuum and statistics for tables whose rows have moved.
#pragma once

#include "colocate/core/placement_map.hpp"
#include "colocate/pg/postgres.hpp"

namespace colocate::relocate {

// Each node works in a transaction of its own.
void vacuum_table(std::span<const NodeId> nodes, Oid relid);
void analyze_table(std::span<const NodeId> nodes, Oid relid);

}  // namespace colocate::relocate
