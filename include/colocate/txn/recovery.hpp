// Ending the prepared transactions that a failure has left behind. Both steps run their own transactions, and
// skip the nodes that cannot be reached.
#pragma once

#include "colocate/core/placement_map.hpp"
#include "colocate/pg/postgres.hpp"

namespace colocate::txn {

// A part is left to its own coordinator for this long.
inline constexpr int64 kRecoverAfterUs = 500'000;

// Asks the coordinators of this node's leftovers what they decided.
void resolve_leftovers();

// Commits what other nodes still have prepared of this node's decisions, and deletes the rows that all are
// done with. A node whose joining is in doubt cannot ask, for it knows no other node. Returns whether a
// row remains.
bool retire_decisions();

// In the transaction that adds `node`: rolls back what an earlier attempt left prepared there.
void discard_failed_joining(NodeId node);

}  // namespace colocate::txn
