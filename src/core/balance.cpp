#include "colocate/core/balance.hpp"

#include <cmath>
#include <map>

namespace colocate::core {

namespace {

// Balances one set of shards, by changing their owners.
class Pool {
 public:
  Pool(std::vector<ShardLoad*> shards, const BalanceRules& rules, size_t& moves_left)
      : shards_(std::move(shards)), rules_(rules), moves_left_(moves_left) {
    for (const NodeId node : rules.nodes) load_[node] = 0;
    for (const ShardLoad* shard : shards_) {
      if (load_.contains(shard->owner)) load_[shard->owner] += shard->weight;
    }
    std::ranges::stable_sort(shards_, std::greater<>(), &ShardLoad::weight);
  }

  void drain() {
    for (ShardLoad* shard : shards_) {
      if (moves_left_ > 0 && !shard->fixed && !load_.contains(shard->owner)) move(*shard, lightest());
    }
  }

  void level() {
    while (moves_left_ > 0 && !within_threshold()) {
      const NodeId target = lightest();
      ShardLoad* shard = best_to_move(target);
      if (shard == nullptr) return;
      load_[shard->owner] -= shard->weight;
      move(*shard, target);
    }
  }

 private:
  NodeId lightest() const {
    return std::ranges::min_element(load_, {}, [](const auto& entry) { return entry.second; })->first;
  }

  bool within_threshold() const {
    double mean = 0;
    for (const auto& [node, load] : load_) mean += load / static_cast<double>(load_.size());
    return std::ranges::all_of(
        load_, [&](const auto& entry) { return std::abs(entry.second - mean) <= rules_.threshold * mean; });
  }

  // The shard whose move most reduces the sum of the squared loads.
  ShardLoad* best_to_move(NodeId target) const {
    // A move that nearly swaps two nodes' loads is not worth its bytes.
    constexpr double kLeastNarrowing = 0.25;
    ShardLoad* best = nullptr;
    double best_gain = 0;
    for (ShardLoad* shard : shards_) {
      if (shard->fixed || !load_.contains(shard->owner)) continue;
      const double remaining_gap = load_.at(shard->owner) - load_.at(target) - shard->weight;
      const double gain = shard->weight * remaining_gap;
      if (remaining_gap > kLeastNarrowing * shard->weight && gain > best_gain) {
        best = shard;
        best_gain = gain;
      }
    }
    return best;
  }

  void move(ShardLoad& shard, NodeId target) {
    shard.owner = target;
    shard.fixed = true;
    load_[target] += shard.weight;
    --moves_left_;
  }

  std::vector<ShardLoad*> shards_;  // heaviest first
  const BalanceRules& rules_;
  size_t& moves_left_;
  std::map<NodeId, double> load_;
};

std::vector<Pool> make_pools(std::vector<ShardLoad>& shards, const BalanceRules& rules, size_t& moves_left) {
  std::map<GroupId, std::vector<ShardLoad*>> groups;
  for (ShardLoad& shard : shards) groups[shard.group].push_back(&shard);
  std::vector<Pool> pools;
  std::vector<ShardLoad*> of_small_groups;
  for (auto& [group, members] : groups) {
    if (members.size() < rules.nodes.size()) {
      of_small_groups.insert(of_small_groups.end(), members.begin(), members.end());
    } else {
      pools.emplace_back(std::move(members), rules, moves_left);
    }
  }
  pools.emplace_back(std::move(of_small_groups), rules, moves_left);
  return pools;
}

}  // namespace

std::vector<ShardMove> plan_balance(std::span<const ShardLoad> shards, const BalanceRules& rules) {
  if (rules.nodes.empty()) return {};
  std::vector<ShardLoad> placed(shards.begin(), shards.end());
  size_t moves_left = rules.max_moves;
  std::vector<Pool> pools = make_pools(placed, rules, moves_left);
  for (Pool& pool : pools) pool.drain();
  if (!rules.drain_only) {
    for (Pool& pool : pools) pool.level();
  }
  std::vector<ShardMove> moves;
  for (size_t i = 0; i < shards.size(); ++i) {
    if (placed[i].owner != shards[i].owner) {
      moves.push_back({shards[i].group, shards[i].shard, shards[i].owner, placed[i].owner});
    }
  }
  return moves;
}

}  // namespace colocate::core
