// The cost of finding a token's owner, which every routed statement and every copied row pays.
#include <benchmark/benchmark.h>

#include <vector>

#include "colocate/core/placement_map.hpp"

namespace colocate::core {
namespace {

std::vector<Shard> equal_shards(int64_t count) {
  std::vector<Shard> shards;
  shards.reserve(count);
  for (int64_t n = 0; n < count; ++n) {
    shards.push_back({n, static_cast<Token>((n << 32) / count),
                      static_cast<Token>(((n + 1) << 32) / count - 1), static_cast<NodeId>(n % 16)});
  }
  return shards;
}

void owner_of_token(benchmark::State& state) {
  const std::vector<Shard> shards = equal_shards(state.range(0));
  const PlacementMap map{shards};
  Token token = 1;
  for ([[maybe_unused]] auto iteration : state) {
    token = token * 1664525 + 1013904223;  // unpredictable, as hashes are
    benchmark::DoNotOptimize(map.owner_of(token));
  }
}
BENCHMARK(owner_of_token)->Arg(3)->Arg(32)->Arg(1024)->Arg(65536);

}  // namespace
}  // namespace colocate::core
