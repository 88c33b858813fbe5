#include "colocate/planner/function_call.hpp"

#include "colocate/catalog/routed_functions.hpp"
#include "colocate/executor/plan.hpp"
#include "colocate/executor/session_functions.hpp"
#include "colocate/executor/statement.hpp"
#include "colocate/pg/query.hpp"

namespace colocate::planner {
namespace {

FuncExpr* only_call(const Query* query, const char* text) {
  if (query->commandType != CMD_SELECT || list_length(query->rtable) > 1 || query->cteList != NIL ||
      query->hasSubLinks || query->jointree->quals || query->havingQual || query->groupClause != NIL ||
      query->groupingSets != NIL || query->limitCount || query->limitOffset) {
    return nullptr;
  }
  if (query->rtable == NIL) {
    // PL/pgSQL evaluates a query of this form by itself, and accepts only PostgreSQL's own plan for it.
    if (text != debug_query_string || list_length(query->targetList) != 1) return nullptr;
    return pg::try_cast<FuncExpr>(pg::nth<TargetEntry>(query->targetList, 0)->expr);
  }
  const RangeTblEntry* entry = pg::entry_at(query, 1);
  if (entry->rtekind != RTE_FUNCTION || list_length(entry->functions) != 1) return nullptr;
  for (const auto* column : pg::each<TargetEntry>(query->targetList)) {
    if (!pg::is<Var>(column->expr)) return nullptr;
  }
  return pg::try_cast<FuncExpr>(pg::nth<RangeTblFunction>(entry->functions, 0)->funcexpr);
}

// In the order of the declaration, with the defaults, and ready to be evaluated.
List* arguments_of(const FuncExpr* call) {
  HeapTuple function = SearchSysCache1(PROCOID, ObjectIdGetDatum(call->funcid));
  if (!HeapTupleIsValid(function)) elog(ERROR, "cache lookup failed for function %u", call->funcid);
  Query* holder = pg::empty_select();
  for (Node* argument :
       pg::each<Node>(expand_function_arguments(call->args, false, call->funcresulttype, function))) {
    pg::add_output(holder, argument);
  }
  ReleaseSysCache(function);
  List* arguments = get_tlist_exprs(executor::bind_session_functions(holder)->targetList, false);
  return reinterpret_cast<List*>(expression_planner(pg::as_expr(arguments)));
}

executor::Targets* owner_of(const catalog::FunctionRoute& route, const List* arguments) {
  auto* key = executor::KeyValue::create();
  key->column = route.table->key.front();
  key->type = exprType(pg::nth<Node>(arguments, route.argument));
  key->position = route.argument;
  auto* targets = executor::Targets::create();
  targets->group = route.table->group->id;
  targets->pins = pg::list_of(pg::list_of(key));
  return targets;
}

CustomScan* scan_node(const Query* query, executor::Scan* scan, List* arguments) {
  CustomScan* node = executor::make_scan_node(scan);
  node->custom_exprs = arguments;
  node->scan.plan.plan_rows = 1;
  for (auto* column : pg::each<TargetEntry>(pg::outputs_of(query))) {
    Var* value = makeVarFromTargetEntry(INDEX_VAR, column);
    Const* described = makeNullConst(value->vartype, value->vartypmod, value->varcollid);
    node->custom_scan_tlist = lappend(node->custom_scan_tlist,
                                      makeTargetEntry(pg::as_expr(described), column->resno, nullptr, false));
    node->scan.plan.targetlist =
        lappend(node->scan.plan.targetlist,
                makeTargetEntry(pg::as_expr(value), column->resno, column->resname, false));
  }
  return node;
}

}  // namespace

PlannedStmt* plan_function_call(const Query* query, const char* text) {
  const FuncExpr* call = only_call(query, text);
  if (call == nullptr || catalog::nodes().size() == 1 || remote::serving()) return nullptr;
  const auto route = catalog::function_route(call->funcid);
  if (!route || expression_returns_set(pg::as_node(call->args))) return nullptr;

  List* arguments = arguments_of(call);
  auto* fragment = executor::Fragment::create();
  fragment->targets = owner_of(*route, arguments);
  fragment->query = pg::copy(query);
  List*& parameters = only_call(fragment->query, text)->args = NIL;
  for (Node* argument : pg::each<Node>(arguments)) {
    parameters = lappend(parameters, pg::parameter_like(argument, PARAM_EXTERN, list_length(parameters) + 1));
  }
  executor::seal(fragment);
  auto* scan = executor::Scan::create();
  scan->fragment = fragment;
  scan->alone = !contain_mutable_functions(pg::as_node(arguments));

  auto* plan = pg::make_node<PlannedStmt>();
  plan->commandType = CMD_SELECT;
  plan->queryId = query->queryId;
  plan->canSetTag = query->canSetTag;
  plan->stmt_location = query->stmt_location;
  plan->stmt_len = query->stmt_len;
  plan->planTree = &scan_node(query, scan, arguments)->scan.plan;
  plan->relationOids = lappend_oid(NIL, route->table->relid);
  executor::list_scans(plan, pg::list_of(plan->planTree), false, false);
  return plan;
}

}  // namespace colocate::planner
