// What we note in spare room of PostgreSQL's own structures. The values are together so that none clash.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::pg {

// Bits of PlannedStmt.jitFlags, the one field of a plan with room to spare.
enum class PlanMark {
  has_scans = 1 << 24,       // it has fragment scans
  begins_early = 1 << 25,    // it takes its snapshots of the nodes before it starts
  reads_own_rows = 1 << 26,  // it also scans this node's home or reference tables
  cursor = 1 << 27,
  chosen = 1 << 28,  // it took the place of a stub, and is the start of a planner::ChosenPlan
};

inline void mark(PlannedStmt* plan, PlanMark mark) { plan->jitFlags |= static_cast<int>(mark); }
inline bool has_mark(const PlannedStmt* plan, PlanMark mark) {
  return (plan->jitFlags & static_cast<int>(mark)) != 0;
}

// Cursor options, by which we tell our own planner hook how to plan.
inline constexpr int kPlanOwnRows = 1 << 24;  // over this node's own rows
inline constexpr int kPlanFanOut = 1 << 25;   // while other nodes run the same query
inline constexpr int kPlanGeneral = 1 << 26;  // for any nodes, with no cache and no refusal

// Locations of expressions. SQL cannot forge one.
inline constexpr int kPartialAggregate = -2;  // the node half of an aggregate
inline constexpr int kPlannedAggregate = -3;  // a call of colocate.combine or colocate.collect
inline constexpr int kMoveMark = -4;
inline constexpr int kRenumberedParameter = -5;

}  // namespace colocate::pg
