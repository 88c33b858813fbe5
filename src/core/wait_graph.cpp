#include "colocate/core/wait_graph.hpp"

#include <algorithm>
#include <unordered_map>

namespace colocate::core {

std::vector<size_t> cycle_from(std::span<const Wait> waits, size_t first) {
  std::unordered_multimap<int64_t, size_t> by_waiter;
  for (size_t i = first + 1; i < waits.size(); ++i) by_waiter.emplace(waits[i].waiter, i);

  std::unordered_map<int64_t, size_t> reached_by{{waits[first].holder, first}};
  std::vector<int64_t> queue{waits[first].holder};
  for (size_t next = 0; next < queue.size(); ++next) {
    const auto [begin, end] = by_waiter.equal_range(queue[next]);
    for (auto edge = begin; edge != end; ++edge) {
      const int64_t holder = waits[edge->second].holder;
      if (reached_by.emplace(holder, edge->second).second) queue.push_back(holder);
    }
  }
  if (!reached_by.contains(waits[first].waiter)) return {};

  std::vector<size_t> cycle{reached_by[waits[first].waiter]};
  while (cycle.back() != first) cycle.push_back(reached_by[waits[cycle.back()].waiter]);
  std::reverse(cycle.begin(), cycle.end());
  return cycle;
}

}  // namespace colocate::core
