// The disk space of whole tables.
#pragma once

#include "colocate/core/placement_map.hpp"
#include "colocate/pg/memory.hpp"

namespace colocate::executor {

bool is_size_function(Oid function);

// The function that gives the whole relation's size in place of this built-in one, or InvalidOid.
Oid whole_size_function(Oid function);

struct NodeBytes {
  Oid relation;
  NodeId node;
  int64 bytes;
};

// The result of a built-in size function on each node that has a part of the table, or of the index's table.
// A reference table counts once. `fork` is for pg_relation_size, and otherwise null. Empty if the relation is
// gone.
pg::Vector<NodeBytes> bytes_by_node(Oid function, std::span<const Oid> relations, const char* fork);

}  // namespace colocate::executor
