// Counting and deleting the rows that nodes hold but should not. Those are the rows that a transfer's `from`
// puts on the node and its `to` does not.
#pragma once

#include "colocate/relocate/tally.hpp"
#include "colocate/relocate/transfer.hpp"

namespace colocate::relocate {

// One tally for each of `nodes`.
pg::Vector<Tally> count_strays(std::span<const NodeId> nodes, const Transfer& transfer);

struct Swept {
  int64 rows;
  int64 bytes;
  BlockNumber table_blocks;
};

// Deletes the strays in the blocks from `first` up to `end`. One result for each of `nodes`.
pg::Vector<Swept> delete_strays(std::span<const NodeId> nodes, const Transfer& transfer,
                                BlockNumber first = 0, BlockNumber end = InvalidBlockNumber);

// Gives back all the space of a table that is locked exclusively on `nodes`. Returns the bytes freed.
int64 empty_table(std::span<const NodeId> nodes, Oid relid);

// The nodes that lose some of the table, and those that lose all of it.
pg::Vector<NodeId> partial_losers(const Transfer& transfer);
pg::Vector<NodeId> total_losers(const Transfer& transfer);

}  // namespace colocate::relocate
