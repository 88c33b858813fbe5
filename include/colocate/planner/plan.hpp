// From a rewritten query to a plan.
#pragma once

#include "colocate/planner/restrictions.hpp"

namespace colocate::planner {

// The planner that ours stands in front of.
inline planner_hook_type next_planner = nullptr;

// The planner hook. May scribble on `query`.
PlannedStmt* plan_statement(Query* query, const char* text, int cursor_options, ParamListInfo parameters);

// A plan that sends a normalised query whole to the owner of `route`. Its top node is the fragment scan.
PlannedStmt* plan_routed(const Query* original, Query* normalised, const Pins& route, const char* text);

// set_rel_pathlist_hook: makes the fragment scans of the plan in progress.
void add_scan_paths(PlannerInfo* root, RelOptInfo* relation, RangeTblEntry* entry);

// needs_fmgr_hook: whether a function must not be inlined into the plan in progress.
bool must_not_inline(Oid function);

}  // namespace colocate::planner
