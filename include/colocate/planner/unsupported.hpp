// What has no meaning across nodes, and is refused.
#pragma once

#include "colocate/pg/query.hpp"

namespace colocate::planner {

// Whether the query is a write WHERE CURRENT OF a cursor.
bool is_positioned(const Query* query);

void refuse_positioned_write(const Query* query);

// ctid repeats from node to node. A normalised query for several nodes may return it, and may compare the
// ctids of colocated rows.
void refuse_row_addresses(Query* query);

// A table that inherits from one that is not distributed would be read on this node alone.
void refuse_distributed_child(const RangeTblEntry* entry);

}  // namespace colocate::planner
