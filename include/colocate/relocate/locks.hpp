// The locks of a relocation, on all nodes.
#pragma once

#include "colocate/core/placement_map.hpp"
#include "colocate/pg/postgres.hpp"

namespace colocate::relocate {

// Locks the relations (OIDs) on the home node, and then on the others.
void lock_everywhere(List* relations, LOCKMODE mode);

// Locks the relations on all of `nodes` at once. Raises lock_not_available at `deadline`.
void lock_by(TimestampTz deadline, std::span<const NodeId> nodes, List* relations, LOCKMODE mode);

// Locks a relation here for a part of a job. The job holds a weaker lock in another backend, so a DDL command
// that is queued between the two would wait for ever, unseen by the deadlock detector. This gives up instead.
void lock_unless_held_up(Oid relid, LOCKMODE mode);

// Waits for the transactions that now have any of the relations locked, on any node. Blocks nobody.
void wait_for_users(List* relations);

void sleep_for(long milliseconds);

}  // namespace colocate::relocate
