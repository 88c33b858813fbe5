// Tokens, and which node owns each.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

namespace colocate {

using NodeId = int32_t;
using GroupId = int32_t;
using ShardId = int64_t;
using Token = uint32_t;

inline constexpr NodeId kHomeNode = 0;

namespace core {

// The id of a shard that has none yet.
inline constexpr ShardId kNewShard = 0;

// The tokens from `first` to `last`, both included.
struct Shard {
  ShardId id;
  Token first;
  Token last;
  NodeId owner;

  bool operator==(const Shard&) const = default;
};

// A view of a group's shards, which are sorted and cover every token.
struct PlacementMap {
  std::span<const Shard> shards;

  const Shard& shard_of(Token token) const {
    return *std::partition_point(shards.begin(), shards.end(),
                                 [token](const Shard& shard) { return shard.last < token; });
  }
  NodeId owner_of(Token token) const { return shard_of(token).owner; }
};

}  // namespace core
}  // namespace colocate
