// Reference tables under SERIALIZABLE. Each node finds the conflicts on its own copy, and writers of
// reference tables are all that links the nodes. If those never overlap and end in one order everywhere,
// every cycle of dependencies has a dangerous part that lies on one node.
#pragma once

#include "colocate/core/placement_map.hpp"
#include "colocate/pg/postgres.hpp"

namespace colocate::txn {

// Call on each node, at any isolation level, before changing its copy of a reference table.
void before_reference_write();

// Has `node` find the conflicts with a read of this node's copy of `table`. Raises a serialization failure
// unless the transaction sees the same rows in both copies.
void count_as_read_on(NodeId node, Oid table);

}  // namespace colocate::txn
