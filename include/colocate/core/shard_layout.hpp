// Making and reshaping a group's shards. A shard that these functions create has the id kNewShard.
#pragma once

#include <vector>

#include "colocate/core/placement_map.hpp"

namespace colocate::core {

using Shards = std::vector<Shard>;

// `count` equal ranges. Each node gets one run of them, so that a later change of count moves little.
Shards even_shards(int count, std::span<const NodeId> nodes);

// Shards that start at these tokens, the first being zero. Each node gets one run, of about equal width.
Shards spread_shards(std::span<const Token> first_tokens, std::span<const NodeId> nodes);

// Whether the shards are `count` equal ranges.
bool is_even(PlacementMap map, int count);

// `count` equal ranges, each on the node that owns most of it now. The shards in `kept` stay as they are.
Shards reshard(PlacementMap map, int count, std::span<const ShardId> kept);

// Makes the tokens from `first` to `last` one shard on `owner`, trimming or dropping the shards it overlaps.
// This is how shards are merged, and how a tenant is isolated.
Shards carve(PlacementMap map, Token first, Token last, NodeId owner);

// Cuts one shard into equal parts. It must have a token for each.
Shards split(PlacementMap map, const Shard& shard, int parts);

// The node that owns most of the tokens from `first` to `last`.
NodeId main_owner(PlacementMap map, Token first, Token last);

// Whether every token has the same owner in both.
bool same_owners(PlacementMap before, PlacementMap after);

// Whether `node` owns a token in `before` that it does not own in `after`.
bool gives_away(PlacementMap before, PlacementMap after, NodeId node);

}  // namespace colocate::core
