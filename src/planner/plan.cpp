#include "colocate/planner/plan.hpp"

#include <unistd.h>

#include "colocate/executor/aggregates.hpp"
#include "colocate/executor/own_rows.hpp"
#include "colocate/executor/ownership_filter.hpp"
#include "colocate/executor/session_functions.hpp"
#include "colocate/executor/statement.hpp"
#include "colocate/executor/user_code.hpp"
#include "colocate/executor/write_guard.hpp"
#include "colocate/pg/boundary.hpp"
#include "colocate/pg/marks.hpp"
#include "colocate/pg/permissions.hpp"
#include "colocate/planner/cursor_rows.hpp"
#include "colocate/planner/function_call.hpp"
#include "colocate/planner/long_lists.hpp"
#include "colocate/planner/normalize.hpp"
#include "colocate/planner/pushdown.hpp"
#include "colocate/planner/refusal.hpp"
#include "colocate/planner/route.hpp"
#include "colocate/planner/row_addresses.hpp"
#include "colocate/planner/scan_paths.hpp"
#include "colocate/planner/shippable.hpp"
#include "colocate/planner/table_oids.hpp"
#include "colocate/planner/unsupported.hpp"

namespace colocate::planner {
namespace {

constexpr int kCursorOptions = CURSOR_OPT_FAST_PLAN | CURSOR_OPT_SCROLL | CURSOR_OPT_HOLD;

// What PostgreSQL's planner is working on for us. Planning nests when it evaluates a function.
struct InProgress {
  bool own_rows;
  ScanPaths* scans;
};
InProgress in_progress{};

// Plans a query whose tables are read here, as they are.
PlannedStmt* plan_here(Query* query, const char* text, int options, ParamListInfo parameters,
                       InProgress mode) {
  executor::guard_writes(query);
  executor::add_ownership_filter(query);
  query = executor::bind_session_functions(query);
  PlannedStmt* plan = nullptr;
  const InProgress outer = std::exchange(in_progress, mode);
  pg::with_cleanup([&] { plan = next_planner(query, text, options, parameters); },
                   [&] { in_progress = outer; });
  // Parallel mode cannot call other nodes. Without it, a Gather runs its plan itself.
  if (plan->parallelModeNeeded && catalog::nodes().size() > 1 && executor::calls_table_user(query)) {
    plan->parallelModeNeeded = false;
  }
  return plan;
}

// Whether the nodes that share this machine leave it too few cores to give each a parallel worker.
bool machine_is_crowded() {
  const std::string_view host = catalog::node(catalog::this_node()).host;
  const auto nodes = catalog::nodes();
  return 2 * std::count_if(
                 nodes.begin(), nodes.end(),
                 [host](const catalog::NodeInfo& node) { return node.takes_shards && node.host == host; }) >
         sysconf(_SC_NPROCESSORS_ONLN);
}

PlannedStmt* plan_own_rows(Query* query, const char* text, int options, ParamListInfo parameters) {
  // Without idle cores, workers pay only in long queries, where they even out the nodes' shares.
  constexpr double kCrowdedSetUp = 100;
  query = with_cluster_addresses(query);
  const double usual_cost = parallel_setup_cost;
  if ((options & pg::kPlanFanOut) != 0 && machine_is_crowded()) parallel_setup_cost *= kCrowdedSetUp;
  PlannedStmt* plan = nullptr;
  pg::with_cleanup(
      [&] {
        plan = plan_here(query, text, options, parameters, {true, nullptr});
      },
      [&] { parallel_setup_cost = usual_cost; });
  executor::finish_partial_aggregates(plan);
  return plan;
}

bool reads_own_rows(const PlannedStmt* plan) {
  for (auto* entry : pg::each<RangeTblEntry>(plan->rtable)) {
    if (entry->rtekind == RTE_RELATION && catalog::table(entry->relid).kind != catalog::TableKind::session) {
      return true;
    }
  }
  return false;
}

// Whether nothing in the coordinator's query can repeat its one scan, or write.
bool leaves_scan_alone(const Query* query) {
  const auto repeats = [](const Query* level) {
    return level->hasRecursive || level->resultRelation != 0 ||
           bms_num_members(pg::entries_under(level->jointree)) > 1;
  };
  const auto is_users = [](const FuncExpr* call) {
    return call->funcid >= FirstNormalObjectId && call->funcid != pg::extension_function("fragment") &&
           func_volatile(call->funcid) != PROVOLATILE_IMMUTABLE;
  };
  const auto is_subplan = [](const SubLink* sublink) {
    return is_correlated(sublink->subselect) || sublink->testexpr;
  };
  return !pg::any_of<Query>(query, repeats) && !pg::any_of<FuncExpr>(query, is_users) &&
         !pg::any_of<SubLink>(query, is_subplan);
}

// `placed` is what placement made of `original`.
PlannedStmt* plan_placed(const Query* original, Query* placed, Sizes& sizes, const char* text, int options,
                         ParamListInfo parameters) {
  if (placed->commandType != original->commandType) {
    move_of(pg::entry_at(placed, 1))->sets_tag = original->canSetTag;
  }
  const pg::Vector<PlannedScan> scans = make_fragments(sizes, placed);
  if (scans.size() == 1) scans[0].scan->alone = leaves_scan_alone(placed);

  const bool cursor = (options & kCursorOptions) != 0;
  // One server lets a cursor go backwards without SCROLL when its plan can, as most can.
  if (cursor && (options & CURSOR_OPT_NO_SCROLL) == 0 && original->rowMarks == NIL)
    options |= CURSOR_OPT_SCROLL;
  // Two equal rows must both be inserted.
  const int guc_level = NewGUCNestLevel();
  if (std::any_of(scans.begin(), scans.end(),
                  [](const PlannedScan& planned) { return planned.scan->per_row; })) {
    set_config_option("enable_memoize", "off", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
  }
  ScanPaths paths(scans);
  PlannedStmt* plan = plan_here(placed, text, options & ~(CURSOR_OPT_PARALLEL_OK | pg::kPlanGeneral),
                                parameters, {false, &paths});

  AtEOXact_GUC(true, guc_level);

  const bool own_rows = reads_own_rows(plan);
  pg::stand_for(plan, original);
  plan->relationOids = list_concat(plan->relationOids, tables_behind_oids(original));
  executor::list_scans(plan, paths.nodes(), own_rows, cursor);
  return plan;
}

PlannedStmt* plan_general(const Query* query, const char* text, int options, ParamListInfo parameters) {
  Query* placed = normalize(query);

  if ((options & kCursorOptions) != 0 && add_cursor_keys(placed)) options |= CURSOR_OPT_SCROLL;
  Sizes sizes(parameters);
  place_on_coordinator(sizes, placed);
  hide_cursor_keys(placed);
  PlannedStmt* plan = plan_placed(query, placed, sizes, text, options, parameters);
  // The plan cache then goes on planning with the parameters' values.
  if (sizes.guessed()) plan->planTree->total_cost += disable_cost;
  return plan;
}

bool has_several_distributed_tables(const Query* query) {
  int count = 0;
  return pg::any_of<RangeTblEntry>(query, [&](const RangeTblEntry* entry) {
    return entry->rtekind == RTE_RELATION && !catalog::table(entry->relid).key.empty() && ++count > 1;
  });
}

PlannedStmt* plan_distributed(Query* query, const char* text, int options, ParamListInfo parameters) {
  if (catalog::nodes().size() == 1) {
    if (has_several_distributed_tables(query)) refuse_repartitioning(normalize(query));
    return plan_here(query, text, options, parameters, {true, nullptr});
  }
  fold_long_lists(query);
  if ((options & kCursorOptions) == 0 && !is_positioned(query) && !has_many_values(query)) {
    return plan_by_shape(query, text);
  }
  refuse_repartitioning(normalize(query));
  return plan_general(query, text, options, parameters);
}

}  // namespace

PlannedStmt* plan_statement(Query* query, const char* text, int options, ParamListInfo parameters) {
  if ((options & pg::kPlanOwnRows) != 0) return plan_own_rows(query, text, options, parameters);
  if ((options & pg::kPlanGeneral) != 0) return plan_general(query, text, options, parameters);
  if (!catalog::active() || executor::own_rows_only(query)) {
    const InProgress outer = std::exchange(in_progress, {true, nullptr});
    PlannedStmt* plan = nullptr;
    pg::with_cleanup([&] { plan = next_planner(query, text, options, parameters); },
                     [&] { in_progress = outer; });
    return plan;
  }

  PlannerGlobal inlined{.type = T_PlannerGlobal};
  inline_table_functions(query, &inlined);
  if (catalog::nodes().size() > 1) name_current_row(query);
  PlannedStmt* plan = nullptr;
  if (reaches_other_rows(query)) {
    plan = plan_distributed(query, text, options, parameters);
  } else {
    if ((options & kCursorOptions) == 0) plan = plan_function_call(query, text);
    if (plan == nullptr) plan = plan_here(query, text, options, parameters, {});
  }
  plan->invalItems = list_concat(plan->invalItems, inlined.invalItems);
  plan->dependsOnRole = plan->dependsOnRole || inlined.dependsOnRole;
  return plan;
}

PlannedStmt* plan_routed(const Query* original, Query* normalised, const Pins& route, const char* text) {
  move_routed(normalised, route.group);
  Sizes sizes(nullptr);
  return plan_placed(original, normalised, sizes, text, 0, nullptr);
}

void add_scan_paths(PlannerInfo* root, RelOptInfo* relation, RangeTblEntry* entry) {
  if (in_progress.scans != nullptr) in_progress.scans->offer(root, relation, entry);
  if (!in_progress.own_rows && relation->reloptkind == RELOPT_OTHER_MEMBER_REL)
    refuse_distributed_child(entry);
}

// The coordinator has inlined what it could. A node that inlined more would read only its own rows.
bool must_not_inline(Oid function) {
  return in_progress.own_rows && function >= FirstNormalObjectId && catalog::active() &&
         catalog::nodes().size() > 1 && get_func_retset(function);
}

}  // namespace colocate::planner
