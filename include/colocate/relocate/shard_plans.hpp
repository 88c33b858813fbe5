// Planning new maps for colocation groups. The current user must own the tables of a group that changes.
#pragma once

#include "colocate/relocate/operation.hpp"

namespace colocate::relocate {

struct RebalanceWish {
  Oid table = InvalidOid;  // only this table's group
  bool by_size = true;
  std::optional<double> threshold;
  size_t max_moves = std::numeric_limits<size_t>::max();
  std::span<const ShardId> excluded;
  bool drain_only = false;        // empty the nodes that take no shards, and no more
  std::optional<NodeId> drained;  // close this node to shards and empty it, and no more
};

// One step for each group that changes.
Steps plan_rebalance(const RebalanceWish& wish);

struct ShardInGroup {
  const catalog::Group& group;
  core::Shard shard;
};

ShardInGroup find_shard(ShardId id);
void check_group_owner(GroupId group);

// The group of a distributed table, pending or not.
const catalog::Group& group_of(Oid relid);

Relocation plan_move(ShardId id, NodeId target, bool pin);
Relocation plan_split(ShardId id, int parts);
Relocation plan_merge(std::span<const ShardId> ids);

// With a node, the token's new shard goes there and is pinned.
Relocation plan_isolate(const catalog::Group& group, Token token, std::optional<NodeId> node);

// A map as a dump has it, which names the nodes of pinned shards only.
struct DumpedMap {
  std::span<const int64> first_tokens;
  std::span<const int64> pinned_tokens;
  std::span<const int64> pinned_nodes;
};

// A shard is pinned to the node with the same id if that may take it. Shards that shared a node still do.
Relocation plan_restore(const catalog::Group& group, const DumpedMap& map);

// The group with another number of shards, and nearly the same owners.
GroupChange resharded(const catalog::Group& group, int count);

}  // namespace colocate::relocate
