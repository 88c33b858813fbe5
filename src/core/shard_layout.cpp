#include "colocate/core/shard_layout.hpp"

#include <limits>
#include <map>

namespace colocate::core {

namespace {

constexpr Shard kEverything{kNewShard, 0, std::numeric_limits<Token>::max(), kHomeNode};

Shard part_of(const Shard& whole, int index, int count) {
  const uint64_t tokens = uint64_t{whole.last} - whole.first + 1;
  const auto boundary = [&](uint64_t n) { return whole.first + n * tokens / static_cast<uint64_t>(count); };
  return {kNewShard, static_cast<Token>(boundary(index)), static_cast<Token>(boundary(index + 1) - 1),
          whole.owner};
}

// Whether `test(old owner, new owner)` holds for some token.
template <class Test>
bool any_token(PlacementMap before, PlacementMap after, Test test) {
  const auto at_start = [&](const Shard& shard) {
    return test(before.owner_of(shard.first), after.owner_of(shard.first));
  };
  return std::ranges::any_of(before.shards, at_start) || std::ranges::any_of(after.shards, at_start);
}

void keep_id_if_unchanged(Shard& shard, PlacementMap before) {
  const Shard& old = before.shard_of(shard.first);
  shard.id = old.first == shard.first && old.last == shard.last ? old.id : kNewShard;
}

}  // namespace

Shards even_shards(int count, std::span<const NodeId> nodes) {
  const size_t used = std::min<size_t>(nodes.size(), count);
  Shards shards;
  for (int i = 0; i < count; ++i) {
    shards.push_back(part_of(kEverything, i, count));
    shards.back().owner = nodes[i * used / count];
  }
  return shards;
}

Shards spread_shards(std::span<const Token> first_tokens, std::span<const NodeId> nodes) {
  Shards shards;
  for (size_t i = 0; i < first_tokens.size(); ++i) {
    const Token last = i + 1 < first_tokens.size() ? first_tokens[i + 1] - 1 : kEverything.last;
    const uint64_t middle = (uint64_t{first_tokens[i]} + last) / 2;
    shards.push_back({kNewShard, first_tokens[i], last, nodes[middle * nodes.size() >> 32U]});
  }
  return shards;
}

bool is_even(PlacementMap map, int count) {
  int index = 0;
  return std::ssize(map.shards) == count && std::ranges::all_of(map.shards, [&](const Shard& shard) {
           return shard.first == part_of(kEverything, index++, count).first;
         });
}

Shards reshard(PlacementMap map, int count, std::span<const ShardId> kept) {
  Shards shards;
  for (int i = 0; i < count; ++i) {
    Shard shard = part_of(kEverything, i, count);
    shard.owner = main_owner(map, shard.first, shard.last);
    shards.push_back(shard);
  }
  for (const Shard& shard : map.shards) {
    if (std::ranges::find(kept, shard.id) != kept.end()) {
      shards = carve({shards}, shard.first, shard.last, shard.owner);
    }
  }
  for (Shard& shard : shards) keep_id_if_unchanged(shard, map);
  return shards;
}

Shards carve(PlacementMap map, Token first, Token last, NodeId owner) {
  Shards shards;
  for (const Shard& shard : map.shards) {
    if (shard.first < first) {
      shards.push_back({kNewShard, shard.first, std::min(shard.last, first - 1), shard.owner});
    }
    if (shard.first <= first && first <= shard.last) shards.push_back({kNewShard, first, last, owner});
    if (shard.last > last) {
      shards.push_back({kNewShard, std::max(shard.first, last + 1), shard.last, shard.owner});
    }
  }
  for (Shard& shard : shards) keep_id_if_unchanged(shard, map);
  return shards;
}

Shards split(PlacementMap map, const Shard& shard, int parts) {
  Shards shards;
  for (const Shard& old : map.shards) {
    if (old != shard) shards.push_back(old);
    for (int i = 0; old == shard && i < parts; ++i) shards.push_back(part_of(shard, i, parts));
  }
  return shards;
}

NodeId main_owner(PlacementMap map, Token first, Token last) {
  std::map<NodeId, uint64_t> tokens;
  for (const Shard& shard : std::span(&map.shard_of(first), &map.shard_of(last) + 1)) {
    tokens[shard.owner] += uint64_t{std::min(shard.last, last)} - std::max(shard.first, first) + 1;
  }
  return std::ranges::max_element(tokens, {}, [](const auto& entry) { return entry.second; })->first;
}

bool same_owners(PlacementMap before, PlacementMap after) {
  return !any_token(before, after, std::not_equal_to<>());
}

bool gives_away(PlacementMap before, PlacementMap after, NodeId node) {
  return any_token(before, after, [node](NodeId from, NodeId to) { return from == node && to != node; });
}

}  // namespace colocate::core
