// Chooses how to bring the two sides of a join together, by the bytes that cross the network.
#pragma once

#include <optional>

namespace colocate::core {

enum class Movement {
  stay,
  repartition,  // each row goes to the owner of its join key
  broadcast,    // every node gets every row
  gather,       // every row goes to the coordinator
};

enum class JoinStrategy { automatic, lookup, broadcast, repartition, coordinator };

struct JoinSide {
  double bytes = 0;
  // What moving costs once rows that cannot match are dropped: those that remain, and the other side's keys
  // that find them. Unset if none may be dropped.
  struct Reduction {
    double bytes;
    double key_bytes;
  };
  std::optional<Reduction> reduction;

  bool on_nodes = true;             // else on the coordinator
  bool everywhere = false;          // every node and the coordinator can produce it
  bool placed_by_join_key = false;  // the other side can be repartitioned to it
  bool preserved = false;           // an outer join keeps its unmatched rows, so it must not be copied
  bool fixed = false;               // it is being written
  bool locked = false;              // its rows are being locked: moving it would lock too many
};

struct JoinProblem {
  JoinSide left;
  JoinSide right;
  int nodes = 1;
  bool hashable = false;  // some equality can place both sides

  JoinStrategy forced = JoinStrategy::automatic;
};

struct SidePlan {
  Movement movement = Movement::stay;
  bool reduced = false;
  double bytes = 0;  // of the rows that move, counted once
};

struct JoinPlan {
  SidePlan left;
  SidePlan right;
  double cost = 0;
};

// The bytes that cross the network when an input of `bytes` moves.
double bytes_moved(Movement movement, double bytes, int nodes, bool on_nodes);

// Whether an input is so small that passing it through the coordinator, as a lookup, costs less than having
// every node fetch from every other.
bool is_lookup(double bytes, int nodes);

// The cheapest plan; none if the sides' constraints rule all out.
std::optional<JoinPlan> plan_join(const JoinProblem& problem);

}  // namespace colocate::core
