#include "colocate/planner/scan_paths.hpp"

#include "colocate/pg/boundary.hpp"

namespace colocate::planner {
namespace {

// In PostgreSQL's units, for the coordinator's choices among ways to join and to rescan.
constexpr Cost kRoundTripCost = 100;
constexpr Cost kRowCost = 0.02;

const FuncExpr* call_in(const RangeTblEntry* entry) {
  if (entry->rtekind != RTE_FUNCTION) return nullptr;
  return pg::try_cast<FuncExpr>(pg::nth<RangeTblFunction>(entry->functions, 0)->funcexpr);
}

}  // namespace

ScanPaths::ScanPaths(std::span<const PlannedScan> scans)
    : scans_(scans), placeholder_(pg::extension_function("fragment")) {}

void ScanPaths::offer(PlannerInfo* root, RelOptInfo* relation, const RangeTblEntry* entry) {
  static const CustomPathMethods kMethods{.CustomName = "Colocate", .PlanCustomPath = make_plan};
  const FuncExpr* call = call_in(entry);
  if (call == nullptr || call->funcid != placeholder_) return;
  const PlannedScan& planned = scans_[DatumGetInt64(pg::nth<Const>(call->args, 0)->constvalue)];
  // A write must run even if its rows are not wanted.
  if (IS_DUMMY_REL(relation) && !planned.scan->fragment->writes) return;

  relation->tuples = planned.rows;
  set_baserel_size_estimates(root, relation);
  auto* path = pg::make_node<CustomPath>();
  path->path.pathtype = T_CustomScan;
  path->path.parent = relation;
  path->path.pathtarget = relation->reltarget;
  path->path.param_info = get_baserel_parampathinfo(root, relation, relation->lateral_relids);
  path->path.rows = relation->rows;
  path->path.startup_cost = kRoundTripCost;
  path->path.total_cost = kRoundTripCost + planned.rows * kRowCost;
  path->flags = CUSTOMPATH_SUPPORT_PROJECTION;
  path->custom_private = pg::list_of(static_cast<void*>(planned.scan), static_cast<void*>(this));
  path->methods = &kMethods;
  relation->pathlist = pg::list_of(path);
  relation->partial_pathlist = NIL;
}

Plan* ScanPaths::make_plan(PlannerInfo* root, RelOptInfo* relation, CustomPath* path, List* target_list,
                           List* clauses, List* /*children*/) {
  RangeTblEntry* entry = planner_rt_fetch(relation->relid, root);
  const auto* function = pg::nth<RangeTblFunction>(entry->functions, 0);
  CustomScan* node = executor::make_scan_node(pg::nth<executor::Scan>(path->custom_private, 0));
  node->flags = path->flags;
  node->scan.plan.targetlist = target_list;
  node->scan.plan.qual = extract_actual_clauses(clauses, false);
  node->custom_exprs = list_copy_tail(call_in(entry)->args, 1);
  for (AttrNumber column = 1; column <= function->funccolcount; ++column) {
    Var* var =
        makeVar(static_cast<int>(relation->relid), column, list_nth_oid(function->funccoltypes, column - 1),
                list_nth_int(function->funccoltypmods, column - 1),
                list_nth_oid(function->funccolcollations, column - 1), 0);
    node->custom_scan_tlist =
        lappend(node->custom_scan_tlist, makeTargetEntry(pg::as_expr(var), column, nullptr, false));
  }
  auto* paths = pg::nth<ScanPaths>(path->custom_private, 1);
  paths->nodes_ = lappend(paths->nodes_, node);
  return &node->scan.plan;
}

}  // namespace colocate::planner
