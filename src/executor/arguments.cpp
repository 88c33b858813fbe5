#include "colocate/executor/arguments.hpp"

#include "colocate/executor/routing.hpp"
#include "colocate/executor/spool.hpp"
#include "colocate/pg/walk.hpp"

namespace colocate::executor {
namespace {

// The input, of the fragment or of a producer under it, whose rows this argument collects.
const Input* input_of_spool(const Fragment& fragment, int position) {
  for (const auto* input : pg::each<Input>(fragment.inputs)) {
    const Input* found = input->producer ? input_of_spool(*input->producer, position)
                                         : (input->spool == position ? input : nullptr);
    if (found != nullptr) return found;
  }
  return nullptr;
}

}  // namespace

std::optional<NullableDatum> plain_value(const Node* expression, ParamListInfo parameters) {
  if (const auto* constant = pg::try_cast<Const>(expression)) {
    return NullableDatum{constant->constvalue, constant->constisnull};
  }
  const auto* param = pg::try_cast<Param>(expression);
  if (!param || param->paramkind != PARAM_EXTERN || !parameters || param->paramid > parameters->numParams) {
    return std::nullopt;
  }
  ParamExternData workspace;
  const ParamExternData* given = parameters->paramFetch
                                     ? parameters->paramFetch(parameters, param->paramid, true, &workspace)
                                     : &parameters->params[param->paramid - 1];
  if (given->ptype != param->paramtype) return std::nullopt;
  return NullableDatum{given->value, given->isnull};
}

std::optional<pg::Vector<NodeId>> resolve_early(const Targets& targets, const catalog::Group& group,
                                                const List* expressions, ParamListInfo parameters) {
  pg::Vector<NullableDatum> values(list_length(expressions));
  for (const auto* pin : pg::each<List>(targets.pins)) {
    for (const auto* key : pg::each<KeyValue>(pin)) {
      const auto value = plain_value(pg::nth<Node>(expressions, key->position), parameters);
      if (!value) return std::nullopt;
      values[key->position] = *value;
    }
  }
  return resolve(targets, group, values);
}

ArgumentEvaluator::ArgumentEvaluator(const List* expressions, PlanState* scan)
    : expressions_(expressions), scan_(scan), values_(list_length(expressions)) {
  // Subplans must be set up with the plan, for EXPLAIN and rescans. The rest waits until it is needed.
  for (size_t i = 0; i < values_.size(); ++i) {
    auto* expression = pg::nth<Node>(expressions, static_cast<int>(i));
    if (pg::is<Const>(expression) || pg::is<Param>(expression)) continue;
    states_.resize(values_.size());
    states_[i] = ExecInitExpr(pg::as_expr(expression), scan);
  }
}

NullableDatum ArgumentEvaluator::evaluate(int position, const Fragment& fragment) {
  const auto* expression = pg::nth<Node>(expressions_, position);
  ExprContext* context = scan_->ps_ExprContext;
  if (const auto value = plain_value(expression, context->ecxt_param_list_info)) return *value;

  states_.resize(values_.size());
  ExprState*& state = states_[position];
  if (state == nullptr) {
    state = pg::in_context(context->ecxt_per_query_memory,
                           [&] { return ExecInitExpr(pg::as_expr(expression), scan_); });
  }
  NullableDatum value{};
  const auto run = [&] { value.value = ExecEvalExprSwitchContext(state, context, &value.isnull); };
  const Input* input = input_of_spool(fragment, position);
  input ? collect_for(*input, std::ref(run)) : run();
  return value;
}

Arguments ArgumentEvaluator::evaluate(const Fragment& fragment) {
  for (size_t i = 0; i < values_.size(); ++i) values_[i] = evaluate(static_cast<int>(i), fragment);
  return {expressions_, values_};
}

std::optional<Arguments> ArgumentEvaluator::preview(const Fragment& fragment) {
  Node* all = pg::as_node(expressions_);
  ParamListInfo parameters = scan_->state->es_param_list_info;
  const bool unknown = contain_volatile_functions(all) || contain_subplans(all) ||
                       pg::any_of<Param>(all, [&](const Param* param) {
                         return !plain_value(pg::as_node(param), parameters);
                       });
  return unknown ? std::nullopt : std::optional(evaluate(fragment));
}

bool ArgumentEvaluator::depend_on(const Bitmapset* changed) const {
  if (changed == nullptr) return false;
  return contain_subplans(pg::as_node(expressions_)) ||
         pg::any_of<Param>(expressions_, [&](const Param* param) {
           return param->paramkind == PARAM_EXEC && bms_is_member(param->paramid, changed);
         });
}

}  // namespace colocate::executor
