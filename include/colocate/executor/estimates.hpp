// Sizes of fragments' results, for choosing how to join them.
#pragma once

#include "colocate/executor/plan.hpp"

namespace colocate::executor {

struct EstimateRequest {
  const Query* query;  // a SELECT over one group's tables, with no inputs; its Params count as unknown
  GroupId group;
  List* columns;                // integers: the output columns, from 1, whose distinct values are wanted
  bool pinned = false;          // it names its keys, so one node's estimate already covers all its rows
  std::optional<NodeId> owner;  // of its key, if known: no other node need be up
};

// For the whole cluster.
struct Estimate {
  double rows;
  double width;                 // bytes per row
  pg::Vector<double> distinct;  // in the order of `columns`
};

// Asks the planner of one node of each group, all at once, and scales by that node's share of the tokens.
pg::Vector<Estimate> estimate(std::span<const EstimateRequest> requests);

// For create_upper_paths_hook.
void note_final_relation(PlannerInfo* root, RelOptInfo* result);

}  // namespace colocate::executor
