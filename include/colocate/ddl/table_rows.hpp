// Work that DDL does on the rows which each node holds. A table stands for its partitions and children too,
// and is already locked on the home node.
#pragma once

#include "colocate/core/placement_map.hpp"
#include "colocate/pg/memory.hpp"

namespace colocate::ddl {

// The number of rows on each of `nodes`, which stays true until the transaction ends.
pg::Vector<int64> count_rows(std::span<const NodeId> nodes, Oid relid);

// Raises an error if some node holds a row whose key now belongs to another.
void check_rows_are_owned(Oid relid);

// Replaces the rows on `nodes` by the home node's.
void copy_reference_rows(std::span<const NodeId> nodes, Oid relid);

// Truncates exactly these tables (OIDs) on the workers, firing no trigger.
void truncate_on_workers(const List* tables);

}  // namespace colocate::ddl
