// Sequences live on the home node. Other nodes keep their copies exhausted, so that a call which fails to
// reach the home node raises an error instead of repeating a value.
#pragma once

#include "colocate/core/placement_map.hpp"
#include "colocate/pg/memory.hpp"

namespace colocate::ddl {

// Lets a node's copy serve the values from `first` on, while ALTER TABLE fills a column.
struct Lease {
  NodeId node;
  const char* schema;
  const char* sequence;
  int64 first;
};

// The sequences that an expression draws from, once for each call.
List* sequences_in(const Node* expression);

// On the home node: takes `count` values in a row for `node`.
Lease reserve(Oid sequence, NodeId node, int64 count);

// On the home node: the last `count` values once more, for rows that are about to be replaced.
Lease repeat(Oid sequence, NodeId node, int64 count);

// On another node. Returns the sequence, or InvalidOid if it does not exist yet.
Oid take_up(const Lease& lease);
void exhaust(Oid sequence);

}  // namespace colocate::ddl
