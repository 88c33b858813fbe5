// Choosing the shards to move so that nodes carry equal loads.
#pragma once

#include <limits>
#include <vector>

#include "colocate/core/placement_map.hpp"

namespace colocate::core {

struct ShardLoad {
  GroupId group;
  ShardId shard;
  NodeId owner;
  double weight;  // its size, or 1 to balance by count
  bool fixed;     // pinned or excluded: it counts, but stays
};

struct BalanceRules {
  std::span<const NodeId> nodes;  // those that may hold shards; all others are drained
  double threshold = 0;           // how far a node may be from the mean load, as a fraction of it
  bool drain_only = false;
  size_t max_moves = std::numeric_limits<size_t>::max();
};

struct ShardMove {
  GroupId group;
  ShardId shard;
  NodeId from;
  NodeId to;

  bool operator==(const ShardMove&) const = default;
};

// Each group is spread evenly by itself, because a query keeps the nodes of one group busy. Groups with fewer
// shards than there are nodes are balanced together. No shard moves twice, and every move narrows the gap
// between two nodes, so a balanced cluster gets no moves. The result is ordered as `shards` is.
std::vector<ShardMove> plan_balance(std::span<const ShardLoad> shards, const BalanceRules& rules);

}  // namespace colocate::core
