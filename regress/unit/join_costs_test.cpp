#include "colocate/core/join_costs.hpp"

#include <gtest/gtest.h>

namespace colocate::core {
namespace {

constexpr double kGigabyte = 1e9;

// The small side is placed by the join column and the large side is not.
JoinProblem large_and_small(double large, double small, int nodes) {
  return {.left = {.bytes = large},
          .right = {.bytes = small, .placed_by_join_key = true},
          .nodes = nodes,
          .hashable = true};
}

std::pair<Movement, Movement> movements(const JoinProblem& problem) {
  const JoinPlan plan = plan_join(problem).value();
  return {plan.left.movement, plan.right.movement};
}

using enum Movement;

TEST(JoinCosts, CountsTheBytesThatLeaveTheirNode) {
  EXPECT_DOUBLE_EQ(bytes_moved(broadcast, 100, 4, true), 300);
  EXPECT_DOUBLE_EQ(bytes_moved(repartition, 100, 4, true), 75);
  EXPECT_DOUBLE_EQ(bytes_moved(gather, 100, 4, true), 100);
  EXPECT_DOUBLE_EQ(bytes_moved(broadcast, 100, 4, false), 400);
  EXPECT_DOUBLE_EQ(bytes_moved(repartition, 100, 4, false), 100);
  EXPECT_DOUBLE_EQ(bytes_moved(gather, 100, 4, false), 0);
}

TEST(JoinCosts, TwoTerabytesAndFortyGigabytesCrossOverAtFiftyNodes) {
  for (int nodes = 4; nodes <= 128; ++nodes) {
    if (nodes == 50) continue;  // a tie
    EXPECT_EQ(movements(large_and_small(2000 * kGigabyte, 40 * kGigabyte, nodes)),
              nodes < 50 ? std::pair(stay, broadcast) : std::pair(repartition, stay))
        << nodes << " nodes";
  }
}

TEST(JoinCosts, TheCrossoverDependsOnTheRatioAlone) {
  for (const double small : {10.0, 1e6, 1e12}) {
    EXPECT_EQ(movements(large_and_small(small * 8.1, small, 8)), std::pair(stay, broadcast));
    EXPECT_EQ(movements(large_and_small(small * 7.9, small, 8)), std::pair(repartition, stay));
  }
}

TEST(JoinCosts, RepartitionsBothSidesWhenNeitherIsPlacedByTheJoinColumn) {
  JoinProblem problem{.left = {.bytes = 1000}, .right = {.bytes = 900}, .nodes = 8, .hashable = true};
  EXPECT_EQ(movements(problem), std::pair(repartition, repartition));
  problem.right.bytes = 10;
  EXPECT_EQ(movements(problem), std::pair(stay, broadcast));
}

TEST(JoinCosts, NeverCopiesThePreservedSide) {
  JoinProblem problem{.left = {.bytes = 1, .preserved = true}, .right = {.bytes = 1000}, .nodes = 2};
  EXPECT_EQ(movements(problem), std::pair(stay, broadcast));
  problem.right.preserved = true;
  EXPECT_EQ(movements(problem), std::pair(gather, gather));
}

TEST(JoinCosts, LooksUpOnlyWhenThatDropsMostRows) {
  JoinProblem problem{
      .left = {.bytes = 100, .preserved = true}, .right = {.bytes = 1e6}, .nodes = 4, .hashable = true};
  problem.right.reduction = {.bytes = 500, .key_bytes = 50};
  EXPECT_TRUE(plan_join(problem).value().right.reduced);
  problem.right.reduction->bytes = 9e5;
  EXPECT_FALSE(plan_join(problem).value().right.reduced);
}

TEST(JoinCosts, NeverMovesTheWrittenSide) {
  JoinProblem problem = large_and_small(1e9, 1, 4);
  problem.right = {.bytes = 1, .fixed = true};
  EXPECT_EQ(movements(problem), std::pair(broadcast, stay));
  problem.left.preserved = true;
  EXPECT_FALSE(plan_join(problem).has_value());
}

TEST(JoinCosts, FollowsAForcedStrategyOnlyWhereItIsRight) {
  JoinProblem problem = large_and_small(1e9, 1, 4);
  problem.forced = JoinStrategy::repartition;
  EXPECT_EQ(movements(problem), std::pair(repartition, stay));
  problem.right.placed_by_join_key = problem.hashable = false;
  EXPECT_EQ(movements(problem), std::pair(stay, broadcast));
}

TEST(JoinCosts, MoreNodesMakeLargerLookupsWorthwhile) {
  EXPECT_TRUE(is_lookup(1000, 3));
  EXPECT_FALSE(is_lookup(1e6, 3));
  EXPECT_TRUE(is_lookup(1e6, 64));
}

}  // namespace
}  // namespace colocate::core
