// The hooks, settings and SQL functions that run distributed plans.
#include "colocate/entry/install.hpp"
#include "colocate/entry/steps.hpp"
#include "colocate/executor/aggregates.hpp"
#include "colocate/executor/estimates.hpp"
#include "colocate/executor/explain.hpp"
#include "colocate/executor/input_scan.hpp"
#include "colocate/executor/input_statistics.hpp"
#include "colocate/executor/producer.hpp"
#include "colocate/executor/spool.hpp"
#include "colocate/executor/statement.hpp"
#include "colocate/pg/boundary.hpp"

namespace colocate::entry {
namespace {

create_upper_paths_hook_type next_upper_paths;
set_rel_pathlist_hook_type next_scan_paths;
get_relation_stats_hook_type next_statistics;

void on_upper_paths(PlannerInfo* root, UpperRelationKind stage, RelOptInfo* input, RelOptInfo* output,
                    void* extra) {
  if (next_upper_paths) next_upper_paths(root, stage, input, output, extra);
  if (stage == UPPERREL_FINAL) pg::boundary([&] { executor::note_final_relation(root, output); });
}

void on_scan_paths(PlannerInfo* root, RelOptInfo* relation, Index index, RangeTblEntry* entry) {
  if (next_scan_paths) next_scan_paths(root, relation, index, entry);
  pg::boundary([&] { executor::use_input_scan(root, relation, entry); });
}

bool on_statistics(PlannerInfo* root, RangeTblEntry* entry, AttrNumber column, VariableStatData* result) {
  return pg::boundary([&] { return executor::input_column_statistics(entry, column, result); }) ||
         (next_statistics && next_statistics(root, entry, column, result));
}

}  // namespace

void run_explain(const pg::Utility& utility) {
  const auto* explain = pg::try_cast<ExplainStmt>(utility.statement());
  explain ? executor::with_explain_options(explain, [&] { utility.run(); }) : utility.run();
}

void install_executor() {
  DefineCustomBoolVariable("colocate.single_node_only",
                           "Makes a statement fail if it would reach more than one node.", nullptr,
                           &executor::single_node_only, false, PGC_USERSET, 0, nullptr, nullptr, nullptr);
  DefineCustomIntVariable("colocate.max_intermediate_result_size",
                          "The most that a statement may send to the nodes as one input.",
                          "-1 means no limit.", &executor::max_intermediate_result_size,
                          executor::max_intermediate_result_size, -1, INT_MAX, PGC_USERSET, GUC_UNIT_KB,
                          nullptr, nullptr, nullptr);

  next_upper_paths = std::exchange(create_upper_paths_hook, on_upper_paths);
  next_scan_paths = std::exchange(set_rel_pathlist_hook, on_scan_paths);
  next_statistics = std::exchange(get_relation_stats_hook, on_statistics);
}

COLOCATE_FUNCTION(combine_state) { return executor::combine_state(fcinfo); }
COLOCATE_FUNCTION(combine_result) { return executor::combine_result(fcinfo); }
COLOCATE_FUNCTION(collect_row) { return executor::collect_row(fcinfo); }
COLOCATE_FUNCTION(collect_result) { return executor::collect_result(fcinfo); }

}  // namespace colocate::entry
