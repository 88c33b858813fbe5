#include <gtest/gtest.h>

#include <map>
#include <random>

#include "colocate/core/balance.hpp"
#include "colocate/core/shard_layout.hpp"

namespace colocate::core {
namespace {

constexpr Token kLastToken = std::numeric_limits<Token>::max();
using Nodes = std::vector<NodeId>;
using Loads = std::vector<ShardLoad>;

Shards numbered(int count, const Nodes& nodes) {
  Shards shards = even_shards(count, nodes);
  for (size_t i = 0; i < shards.size(); ++i) shards[i].id = static_cast<ShardId>(i + 1);
  return shards;
}

bool covers_every_token(const Shards& shards) {
  uint64_t next = 0;
  for (const Shard& shard : shards) {
    if (shard.first != next || shard.last < shard.first) return false;
    next = uint64_t{shard.last} + 1;
  }
  return next == uint64_t{kLastToken} + 1;
}

Loads loads_of(const Shards& shards, GroupId group = 1) {
  Loads loads;
  for (const Shard& shard : shards) loads.push_back({group, shard.id, shard.owner, 1, false});
  return loads;
}

Loads after(Loads loads, const std::vector<ShardMove>& moves) {
  for (const ShardMove& move : moves)
    std::ranges::find(loads, move.shard, &ShardLoad::shard)->owner = move.to;
  return loads;
}

std::map<NodeId, double> by_node(const Loads& loads) {
  std::map<NodeId, double> totals;
  for (const ShardLoad& load : loads) totals[load.owner] += load.weight;
  return totals;
}

using Totals = std::map<NodeId, double>;

TEST(ShardLayout, EvenShardsCoverTheTokensAndShareTheNodes) {
  for (const int count : {1, 2, 3, 7, 32, 4096})
    EXPECT_TRUE(covers_every_token(even_shards(count, Nodes{1, 2, 3})));
  EXPECT_EQ(by_node(loads_of(numbered(32, {1, 2, 3}))), (Totals{{1, 11}, {2, 11}, {3, 10}}));
  EXPECT_EQ(by_node(loads_of(numbered(2, {5, 4, 3}))), (Totals{{4, 1}, {5, 1}}));
}

TEST(ShardLayout, AMultipleOfTheCountMovesNothing) {
  const Shards before = numbered(32, {1, 2, 3});
  EXPECT_TRUE(same_owners({before}, {reshard({before}, 96, {})}));
  EXPECT_FALSE(same_owners({before}, {reshard({before}, 5, {})}));
}

TEST(ShardLayout, ReshardingKeepsAPinnedShard) {
  Shards before = carve({numbered(4, {1, 2})}, 77, 77, 9);
  before[1].id = 50;
  const Shards shards = reshard({before}, 3, std::vector<ShardId>{50});
  EXPECT_TRUE(covers_every_token(shards));
  EXPECT_EQ(PlacementMap{shards}.shard_of(77), (Shard{50, 77, 77, 9}));
}

TEST(ShardLayout, CarvingIsolatesAnyToken) {
  const Shards before = numbered(4, {1, 2});
  for (const Token token : {Token{0}, Token{1}, before[1].first, before[1].last, kLastToken}) {
    const Shards shards = carve({before}, token, token, 3);
    EXPECT_TRUE(covers_every_token(shards));
    EXPECT_EQ(PlacementMap{shards}.shard_of(token), (Shard{kNewShard, token, token, 3}));
    EXPECT_EQ(shards[shards.size() - (token == kLastToken ? 3 : 1)].id, token == kLastToken ? 3 : 4);
    EXPECT_TRUE(gives_away({before}, {shards}, PlacementMap{before}.owner_of(token)));
    EXPECT_FALSE(gives_away({before}, {shards}, 3 - PlacementMap{before}.owner_of(token)));
  }
}

TEST(ShardLayout, DumpedBoundariesAreKeptAndSpreadByWidth) {
  const std::vector<NodeId> nodes{1, 2};
  const Shards shards = spread_shards(std::vector<Token>{0, 7, 8, 9, 1U << 31U}, nodes);
  EXPECT_EQ(shards[1], (Shard{kNewShard, 7, 7, 1}));
  EXPECT_EQ(shards[3], (Shard{kNewShard, 9, (1U << 31U) - 1, 1}));
  EXPECT_EQ(shards[4], (Shard{kNewShard, 1U << 31U, UINT32_MAX, 2}));
  EXPECT_FALSE(is_even({shards}, 5));
  EXPECT_TRUE(is_even({even_shards(5, nodes)}, 5));
}

TEST(ShardLayout, MergingUndoesASplit) {
  const Shards before = numbered(4, {1, 2});
  const Shards parts = split({before}, before[3], 7);
  EXPECT_EQ(parts.size(), 10U);
  EXPECT_TRUE(covers_every_token(parts));
  EXPECT_TRUE(same_owners({before}, {parts}));
  EXPECT_EQ(carve({parts}, before[3].first, kLastToken, 2).size(), 4U);
}

TEST(Balance, ANewNodeGetsItsShareAndNothingElseMoves) {
  const Loads loads = loads_of(numbered(32, {1, 2, 3}));
  const Nodes nodes{1, 2, 3, 4};
  const auto moves = plan_balance(loads, {nodes});
  EXPECT_EQ(moves.size(), 8U);
  EXPECT_EQ(by_node(after(loads, moves)), (Totals{{1, 8}, {2, 8}, {3, 8}, {4, 8}}));
  EXPECT_EQ(plan_balance(loads, {.nodes = nodes, .max_moves = 3}).size(), 3U);
  EXPECT_TRUE(plan_balance(loads, {.nodes = nodes, .drain_only = true}).empty());
}

TEST(Balance, DrainingLeavesOnlyFixedShards) {
  Loads loads = loads_of(numbered(9, {1, 2, 3}));
  loads[0].fixed = true;
  const Nodes nodes{2, 3};
  EXPECT_EQ(by_node(after(loads, plan_balance(loads, {nodes}))), (Totals{{1, 1}, {2, 4}, {3, 4}}));
}

TEST(Balance, AHeavyShardGetsANodeToItself) {
  Loads loads = loads_of(numbered(8, {1, 2}));
  loads[0].weight = 7;
  const Nodes nodes{1, 2};
  const auto moves = plan_balance(loads, {nodes});
  EXPECT_EQ(moves.size(), 3U);
  EXPECT_EQ(by_node(after(loads, moves)), (Totals{{1, 7}, {2, 7}}));
}

TEST(Balance, EachGroupIsSpreadButSmallGroupsShareTheNodes) {
  const Nodes nodes{1, 2};
  const Loads two_groups{{1, 1, 1, 1}, {1, 2, 1, 1}, {2, 3, 2, 1}, {2, 4, 2, 1}};
  EXPECT_EQ(plan_balance(two_groups, {nodes}).size(), 2U);
  const Loads four_groups{{1, 1, 1, 1}, {2, 2, 1, 1}, {3, 3, 2, 1}, {4, 4, 2, 1}};
  EXPECT_TRUE(plan_balance(four_groups, {nodes}).empty());
}

TEST(Balance, RandomClustersEndWithinOneShardOfEven) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    const Nodes nodes{1, 2, 3, 4, 5};
    Loads loads = loads_of(numbered(40, {1}));
    for (ShardLoad& load : loads) {
      load.owner = static_cast<NodeId>(1 + random() % 6);
      load.weight = static_cast<double>(50 + random() % 50);
    }
    const Totals totals = by_node(after(loads, plan_balance(loads, {nodes})));
    ASSERT_EQ(totals.size(), nodes.size());
    const auto [least, most] = std::ranges::minmax_element(totals, {}, &Totals::value_type::second);
    EXPECT_LE(most->second - least->second, 125);
  }
}

}  // namespace
}  // namespace colocate::core
