#include "colocate/core/wait_graph.hpp"

#include <gtest/gtest.h>

namespace colocate::core {
namespace {

using Indexes = std::vector<size_t>;

TEST(WaitGraph, AChainIsNoCycle) {
  const Wait waits[] = {{1, 2}, {2, 3}, {4, 1}};
  for (size_t first = 0; first < std::size(waits); ++first) EXPECT_EQ(cycle_from(waits, first), Indexes{});
}

TEST(WaitGraph, ACycleIsFoundFromItsNewestWaitAlone) {
  const Wait waits[] = {{9, 1}, {1, 2}, {3, 1}, {2, 3}};
  EXPECT_EQ(cycle_from(waits, 0), Indexes{});
  EXPECT_EQ(cycle_from(waits, 1), (Indexes{1, 3, 2}));
  EXPECT_EQ(cycle_from(waits, 2), Indexes{});
  EXPECT_EQ(cycle_from(waits, 3), Indexes{});
}

TEST(WaitGraph, TheShortestCycleWins) {
  const Wait waits[] = {{1, 2}, {2, 3}, {3, 1}, {2, 1}};
  EXPECT_EQ(cycle_from(waits, 0), (Indexes{0, 3}));
}

TEST(WaitGraph, ASessionCanWaitForItself) {
  const Wait waits[] = {{1, 1}};
  EXPECT_EQ(cycle_from(waits, 0), Indexes{0});
}

}  // namespace
}  // namespace colocate::core
