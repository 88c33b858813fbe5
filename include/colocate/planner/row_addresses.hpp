// A row's ctid repeats from node to node, so statements see it with the node's number in the upper bits of
// its offset, which no page needs.
#pragma once

#include "colocate/core/placement_map.hpp"
#include "colocate/pg/postgres.hpp"

namespace colocate::planner {

// Turns the address at which `node` stores a row into the one that statements see, and back.
ItemPointerData convert_address(ItemPointerData address, NodeId node);
Datum convert_addresses(Datum array, NodeId node);

// The query, or a copy that converts the ctids of its distributed tables. It is to run on this node's rows.
Query* with_cluster_addresses(Query* query);

}  // namespace colocate::planner
