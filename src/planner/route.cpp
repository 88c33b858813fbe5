#include "colocate/planner/route.hpp"

#include "colocate/executor/fragment_scan.hpp"
#include "colocate/executor/routing.hpp"
#include "colocate/executor/session_functions.hpp"
#include "colocate/executor/statement.hpp"
#include "colocate/pg/marks.hpp"
#include "colocate/pg/permissions.hpp"
#include "colocate/pg/query.hpp"
#include "colocate/planner/literals.hpp"
#include "colocate/planner/shape.hpp"

namespace colocate::planner {
namespace {

struct Stub : pg::PlanData<Stub> {
  static constexpr char kName[] = "colocate_stub";
  Query* query;  // for making the shape again
  List* arguments;
  uint64 hash;
  uint64 shape;

  void copy_children() {
    query = pg::copy(query);
    arguments = pg::copy(arguments);
  }
};

const CustomScanMethods kStubMethods{.CustomName = "Colocate Stub",
                                     .CreateCustomScanState = [](CustomScan*) -> Node* {
                                       elog(ERROR, "a plan stub was not replaced");
                                       pg_unreachable();
                                     }};

struct ChosenPlan {
  PlannedStmt plan;
  const CustomScan* route_here = nullptr;
};

List* prepared_for_evaluation(List* arguments) {
  for (int i = 0; i < list_length(arguments); ++i) {
    void*& argument = list_nth_cell(arguments, i)->ptr_value;
    if (pg::is<Const>(argument) || pg::is<Param>(argument)) continue;
    Query* holder = pg::empty_select();
    pg::add_output(holder, argument);
    holder = executor::bind_session_functions(holder);
    argument = expression_planner(pg::nth<TargetEntry>(holder->targetList, 0)->expr);
  }
  return arguments;
}

// Evaluates expressions into consecutive parameters.
class Evaluator {
 public:
  Evaluator(ParamListInfo results, bool explaining) : results_(results), explaining_(explaining) {}

  void evaluate(List* expressions, ParamListInfo inputs) {
    for (auto* expression : pg::each<Expr>(expressions)) {
      const NullableDatum value = value_of(expression, inputs);
      results_->params[filled_++] = {value.value, value.isnull, PARAM_FLAG_CONST,
                                     exprType(pg::as_node(expression))};
    }
  }

 private:
  NullableDatum value_of(Expr* expression, ParamListInfo inputs) {
    if (const auto* constant = pg::try_cast<Const>(expression))
      return {constant->constvalue, constant->constisnull};
    // EXPLAIN must not draw from a sequence, and with GENERIC_PLAN has no parameters.
    if (explaining_ &&
        (contain_volatile_functions(pg::as_node(expression)) ||
         (inputs == nullptr && pg::any_of<Param>(expression, [](const Param*) { return true; })))) {
      return {0, true};
    }
    const auto* param = pg::try_cast<Param>(expression);
    if (param != nullptr && inputs != nullptr && param->paramid <= inputs->numParams) {
      ParamExternData space;
      const ParamExternData* given = inputs->paramFetch
                                         ? inputs->paramFetch(inputs, param->paramid, false, &space)
                                         : &inputs->params[param->paramid - 1];
      if (given->ptype == param->paramtype) return {given->value, given->isnull};
    }
    ExprContext context{.type = T_ExprContext};
    context.ecxt_per_query_memory = context.ecxt_per_tuple_memory = CurrentMemoryContext;
    context.ecxt_param_list_info = inputs;
    NullableDatum result{};
    result.value = ExecEvalExpr(ExecInitExprWithParams(expression, inputs), &context, &result.isnull);
    return result;
  }

  ParamListInfo results_;
  bool explaining_;
  int filled_ = 0;
};

ChosenPlan choose(Shape& shape, ParamListInfo parameters) {
  const PlannedStmt* routed = shape.routed();
  if (routed == nullptr) return {*shape.general(parameters, CurrentMemoryContext)};
  const auto* node = pg::node_cast<CustomScan>(routed->planTree);
  const executor::Targets& targets = *executor::scan_of(node)->fragment->targets;
  const auto nodes =
      executor::resolve_early(targets, catalog::group(targets.group), node->custom_exprs, parameters).value();
  if (nodes.size() > 1) return {*shape.general(parameters, CurrentMemoryContext)};
  if (nodes[0] != catalog::this_node()) return {*routed};
  return {*shape.on_own_rows(parameters, CurrentMemoryContext), node};
}

void replace_stub(QueryDesc* query, const Stub& stub, int eflags) {
  Shape* shape = Shape::find(stub.hash, stub.shape);
  if (shape == nullptr)
    shape = Shape::of(stub.query, stub.hash, list_length(stub.arguments), query->sourceText);
  shape->pin(CurrentMemoryContext);

  ParamListInfo parameters =
      makeParamList(list_length(stub.arguments) + list_length(shape->derived_parameters()));
  Evaluator evaluator(parameters, (eflags & EXEC_FLAG_EXPLAIN_ONLY) != 0);
  evaluator.evaluate(stub.arguments, query->params);
  evaluator.evaluate(shape->derived_parameters(), parameters);

  auto* chosen = pg::make<ChosenPlan>(choose(*shape, parameters));
  pg::mark(&chosen->plan, pg::PlanMark::chosen);
  chosen->plan.queryId = query->plannedstmt->queryId;
  chosen->plan.stmt_location = query->plannedstmt->stmt_location;
  chosen->plan.stmt_len = query->plannedstmt->stmt_len;
  query->plannedstmt = &chosen->plan;
  query->params = parameters;
}

}  // namespace

PlannedStmt* plan_by_shape(Query* query, const char* text) {
  auto* plan = pg::make_node<PlannedStmt>();
  pg::stand_for(plan, query);
  // The statement's snapshot depends on its tables and functions, and is settled before a plan is chosen.
  bool row_security;
  extract_query_dependencies(pg::as_node(query), &plan->relationOids, &plan->invalItems, &row_security);

  const Extracted extracted = extract_literals(query);
  Stub* stub = Stub::create();
  stub->query = query;
  stub->hash = extracted.hash;
  stub->arguments = prepared_for_evaluation(extracted.arguments);
  stub->shape = Shape::of(query, stub->hash, list_length(stub->arguments), text)->id();

  auto* node = pg::make_node<CustomScan>();
  node->methods = &kStubMethods;
  node->custom_private = pg::list_of(stub);
  node->scan.plan.targetlist = query->commandType == CMD_SELECT ? query->targetList : query->returningList;
  plan->planTree = &node->scan.plan;
  return plan;
}

void start_chosen_plan(QueryDesc* query, int eflags, ExecutorStart_hook_type next) {
  const auto* node = pg::try_cast<CustomScan>(query->plannedstmt->planTree);
  if (node == nullptr || node->methods != &kStubMethods) return next(query, eflags);

  MemoryContext memory = pg::new_context(CurrentMemoryContext, "colocate route");
  pg::in_context(memory, [&] { replace_stub(query, *pg::nth<Stub>(node->custom_private, 0), eflags); });
  next(query, eflags);
  MemoryContextSetParent(memory, query->estate->es_query_cxt);
}

const CustomScan* route_to_this_node(const QueryDesc* query) {
  // A parallel worker's part of the plan inherits the marks, and is no ChosenPlan.
  if (!pg::has_mark(query->plannedstmt, pg::PlanMark::chosen) || IsParallelWorker()) return nullptr;
  return reinterpret_cast<const ChosenPlan*>(query->plannedstmt)->route_here;
}

}  // namespace colocate::planner
