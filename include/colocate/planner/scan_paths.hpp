// Replaces the calls of colocate.fragment, which stand for fragments in a query, by custom scans.
#pragma once

#include "colocate/planner/fragments.hpp"

namespace colocate::planner {

class ScanPaths {
 public:
  explicit ScanPaths(std::span<const PlannedScan> scans);

  // If the entry is such a call, makes the scan its only path.
  void offer(PlannerInfo* root, RelOptInfo* relation, const RangeTblEntry* entry);

  // The CustomScan nodes made so far.
  List* nodes() const { return nodes_; }

 private:
  static Plan* make_plan(PlannerInfo* root, RelOptInfo* relation, CustomPath* path, List* target_list,
                         List* clauses, List* children);

  std::span<const PlannedScan> scans_;
  Oid placeholder_;
  List* nodes_ = NIL;
};

}  // namespace colocate::planner
