#include "colocate/core/join_costs.hpp"

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

namespace colocate::core {
namespace {

// What one node's fetch from another costs beyond its rows, in bytes that would take as long.
constexpr double kFetchOverhead = 16 * 1024;

// A reduction computes the other side twice, so it must at least halve the bytes.
constexpr double kReductionGain = 2;

struct Priced {
  SidePlan plan;
  double cost;
};

std::optional<Priced> price(const JoinSide& side, Movement movement, const JoinProblem& problem) {
  const bool already_there = movement == Movement::stay || (movement == Movement::gather && !side.on_nodes) ||
                             (movement == Movement::broadcast && side.everywhere);
  if (movement == Movement::broadcast && side.preserved) return std::nullopt;
  if (already_there) return Priced{{}, 0};
  if (side.fixed) return std::nullopt;

  const auto cost_of = [&](double bytes) {
    return bytes_moved(movement, bytes, problem.nodes, side.on_nodes);
  };
  const Priced whole{{movement, false, side.bytes}, cost_of(side.bytes)};
  if (!side.reduction || side.preserved || !side.on_nodes) return whole;
  const double keys = bytes_moved(Movement::broadcast, side.reduction->key_bytes, problem.nodes, true);
  const Priced reduced{{movement, true, side.reduction->bytes}, cost_of(side.reduction->bytes) + keys};
  const bool pays = reduced.cost * kReductionGain < whole.cost;
  return pays || problem.forced == JoinStrategy::lookup ? reduced : whole;
}

bool follows(JoinStrategy strategy, Movement left, Movement right, const JoinPlan& plan) {
  const auto uses = [&](Movement movement) { return left == movement || right == movement; };
  switch (strategy) {
    case JoinStrategy::automatic: return true;
    case JoinStrategy::lookup: return plan.left.reduced || plan.right.reduced;
    case JoinStrategy::broadcast: return uses(Movement::broadcast);
    case JoinStrategy::repartition: return uses(Movement::repartition);
    case JoinStrategy::coordinator: return uses(Movement::gather);
  }
  return true;
}

bool can_receive(const JoinSide& side, Movement other) {
  return side.on_nodes && (other == Movement::broadcast || side.placed_by_join_key);
}

bool possible(const JoinProblem& problem, Movement left, Movement right) {
  if (left == Movement::gather) return true;
  if (left == Movement::stay) return can_receive(problem.left, right);
  if (right == Movement::stay) return can_receive(problem.right, left);
  return problem.hashable;
}

}  // namespace

double bytes_moved(Movement movement, double bytes, int nodes, bool on_nodes) {
  // One node is planned as two, so that a laptop shows the plan that a cluster would use.
  const double count = std::max(nodes, 2);
  switch (movement) {
    case Movement::stay: return 0;
    case Movement::repartition: return on_nodes ? bytes * (count - 1) / count : bytes;
    case Movement::broadcast: return bytes * (on_nodes ? count - 1 : count);
    case Movement::gather: return on_nodes ? bytes : 0;
  }
  return 0;
}

bool is_lookup(double bytes, int nodes) { return bytes < kFetchOverhead * nodes * (nodes - 1); }

std::optional<JoinPlan> plan_join(const JoinProblem& problem) {
  using enum Movement;
  constexpr std::array<std::pair<Movement, Movement>, 6> kCandidates{{{stay, repartition},
                                                                      {repartition, stay},
                                                                      {stay, broadcast},
                                                                      {broadcast, stay},
                                                                      {repartition, repartition},
                                                                      {gather, gather}}};
  std::optional<JoinPlan> best;
  std::tuple<bool, int, double> best_rank;
  for (const auto& [left_movement, right_movement] : kCandidates) {
    if (!possible(problem, left_movement, right_movement)) continue;
    const auto left = price(problem.left, left_movement, problem);
    const auto right = price(problem.right, right_movement, problem);
    if (!left || !right) continue;
    const JoinPlan plan{left->plan, right->plan, left->cost + right->cost};
    const int locked_moves = static_cast<int>(problem.left.locked && plan.left.movement != stay) +
                             static_cast<int>(problem.right.locked && plan.right.movement != stay);
    const std::tuple rank{!follows(problem.forced, left_movement, right_movement, plan), locked_moves,
                          plan.cost};
    if (!best || rank < best_rank) {
      best = plan;
      best_rank = rank;
    }
  }
  return best;
}

}  // namespace colocate::core
