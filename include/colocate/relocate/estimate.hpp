// How much a relocation would move, from a sample of each table's pages.
#pragma once

#include "colocate/relocate/relocation.hpp"

namespace colocate::relocate {

// The rows of one shard that have the same owner afterwards.
struct Portion {
  ShardId shard;
  NodeId from;
  NodeId to;
  double rows;
  double bytes;  // on disk, with their share of indexes and TOAST
};

// Covers all the table's rows, whether or not they move. Exact for a small table.
pg::Vector<Portion> sample_rows(const Transfer& transfer);

struct Flow {
  Oid relid;
  NodeId from;
  NodeId to;
  double rows;
  double bytes;
};

pg::Vector<Flow> estimate_flows(const Relocation& relocation);

// The size of the tables on the nodes that would send or lose rows.
int64 bytes_involved(const Relocation& relocation);

}  // namespace colocate::relocate
