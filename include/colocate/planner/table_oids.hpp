// A table has another OID on each node, and statements see the coordinator's.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::planner {

// The query, or a copy in which `tableoid` gives the coordinator's OID on whichever node it is computed.
Query* with_coordinator_oids(Query* query);

// The tables whose OIDs that copy lists. Its plan must be made again when one of them gets a child.
List* tables_behind_oids(const Query* query);

}  // namespace colocate::planner
