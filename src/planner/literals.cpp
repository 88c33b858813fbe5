#include "colocate/planner/literals.hpp"

#include "colocate/executor/session_functions.hpp"
#include "colocate/pg/marks.hpp"
#include "colocate/pg/memory.hpp"
#include "colocate/planner/cursor_rows.hpp"
#include "colocate/planner/long_lists.hpp"
#include "colocate/planner/placement.hpp"

namespace colocate::planner {
namespace {

// Equal constants in conditions become one parameter, as that can prove two keys equal. Only the first few
// are compared.
constexpr int kSharedConstants = 16;

template <class T>
Node** slot_of(T** field) {
  return reinterpret_cast<Node**>(field);
}

bool is_constant_expression(const Node* node) {
  return !pg::walk(node, [](Node* part, int) {
    return pg::is<Var>(part) || pg::is<SubLink>(part) ? pg::Step::stop : pg::Step::descend;
  });
}

bool belongs_to_session(const Node* expression) {
  return pg::walk(expression, [](Node* node, int) {
    const auto* call = pg::try_cast<FuncExpr>(node);
    return pg::is<NextValueExpr>(node) || (call && executor::is_session_function(call->funcid))
               ? pg::Step::stop
               : pg::Step::descend;
  });
}

class Extractor {
 public:
  explicit Extractor(Query* query) {
    if (query->commandType == CMD_INSERT) compute_ahead(query);
    if (query->resultRelation != 0) read_cursor_ahead(query);
    from_query(query);
    pg::for_each<Param>(query, [this](Param* param) { renumber(param); });
  }

  List* arguments = NIL;

 private:
  int add(Node* argument) {
    arguments = lappend(arguments, argument);
    return list_length(arguments);
  }

  static void set_parameter(Node** slot, int number) {
    Param* parameter = pg::parameter_like(*slot, PARAM_EXTERN, number);
    parameter->location = pg::kRenumberedParameter;
    *slot = pg::as_node(parameter);
  }

  void to_argument(Node** slot) { set_parameter(slot, add(*slot)); }

  void read_cursor_ahead(Query* write) {
    if (!pg::any_of<FuncExpr>(write->jointree->quals,
                              [](FuncExpr* call) { return is_cursor_key(pg::as_node(call)); }))
      return;
    write->jointree->quals = pg::mutate(write->jointree->quals, [this](Node* node, int) -> Node* {
      if (!is_cursor_key(node)) return nullptr;
      to_argument(&node);
      return node;
    });
  }

  // A one-row INSERT can be routed once its sequences have been drawn from and its key is known.
  void compute_ahead(Query* insert) {
    const Placement target = placement_of(insert, insert->resultRelation);
    if (insert->jointree->fromlist != NIL || insert->hasTargetSRFs || target.site != Site::nodes) return;
    for (auto* column : pg::each<TargetEntry>(insert->targetList)) {
      Node* value = pg::as_node(column->expr);
      if (pg::is<Const>(value) || pg::is<Param>(value) || !is_constant_expression(value)) continue;
      const auto is_this = [column](const catalog::KeyColumn& key) { return key.attnum == column->resno; };
      if (belongs_to_session(value) ||
          (std::any_of(target.key.begin(), target.key.end(), is_this) && contain_volatile_functions(value))) {
        to_argument(slot_of(&column->expr));
      }
    }
  }

  // The parser may put one node in two places.
  void renumber(Param* param) {
    if (param->paramkind != PARAM_EXTERN || param->location == pg::kRenumberedParameter) return;
    if (numbers_.size() <= static_cast<size_t>(param->paramid)) numbers_.resize(param->paramid + 1);
    int& number = numbers_[param->paramid];
    if (number == 0) number = add(pg::as_node(pg::shallow_copy(param)));
    param->paramid = number;
    param->location = pg::kRenumberedParameter;
  }

  void replace(Node** slot, bool shared) {
    const auto* constant = pg::node_cast<Const>(*slot);
    if (constant->consttype == UNKNOWNOID || constant->consttype == RECORDOID) return;
    int number = 0;
    for (int known : pg::each<int>(shared ? shared_ : NIL)) {
      if (equal(list_nth(arguments, known - 1), constant)) number = known;
    }
    if (number == 0) {
      number = add(*slot);
      if (shared && list_length(shared_) < kSharedConstants) shared_ = lappend_int(shared_, number);
    }
    set_parameter(slot, number);
  }

  // A list of any length becomes one parameter.
  void from_list(Node** slot, bool shared) {
    bool literal = true;
    for (auto* element : pg::each<Node>(pg::node_cast<ArrayExpr>(*slot)->elements)) {
      const Node* value = strip_implicit_coercions(element);
      const auto* param = pg::try_cast<Param>(value);
      if (!pg::is<Const>(value) && (param == nullptr || param->paramkind != PARAM_EXTERN)) return;
      literal = literal && param == nullptr;
    }
    if (literal) *slot = eval_const_expressions(nullptr, *slot);
    pg::is<Const>(*slot) ? replace(slot, shared) : to_argument(slot);
  }

  void from_value(Node** slot, bool shared) {
    Node* node = *slot;
    if (pg::is<Const>(node)) return replace(slot, shared);
    if (pg::is<ArrayExpr>(node)) return from_list(slot, shared);
    if (auto* relabel = pg::try_cast<RelabelType>(node)) return from_value(slot_of(&relabel->arg), shared);
    if (auto* domain = pg::try_cast<CoerceToDomain>(node)) return from_value(slot_of(&domain->arg), shared);
    if (auto* array = pg::try_cast<ArrayCoerceExpr>(node)) return from_value(slot_of(&array->arg), shared);
    if (auto* operation = pg::try_cast<OpExpr>(node)) {
      for (int i = 0; i < list_length(operation->args); ++i)
        from_value(pg::slot_at(operation->args, i), shared);
    } else if (auto* call = pg::try_cast<FuncExpr>(node); call && call->funcformat != COERCE_SQL_SYNTAX) {
      if (call->funcid == F_NEXTVAL) return;  // the plan depends on where the sequence lives
      // A cast's other arguments give its type modifier.
      const int count = call->funcformat == COERCE_EXPLICIT_CALL ? list_length(call->args) : 1;
      for (int i = 0; i < count; ++i) from_value(pg::slot_at(call->args, i), shared);
    }
  }

  void from_condition(Node* node) {
    List* operands = NIL;
    if (const auto* logic = pg::try_cast<BoolExpr>(node)) {
      for (auto* term : pg::each<Node>(logic->args)) from_condition(term);
    } else if (const auto* sublink = pg::try_cast<SubLink>(node)) {
      from_query(pg::node_cast<Query>(sublink->subselect));
    } else if (const auto* operation = pg::try_cast<OpExpr>(node)) {
      operands = operation->args;
    } else if (const auto* any = pg::try_cast<ScalarArrayOpExpr>(node)) {
      operands = any->args;
    }
    for (int i = 0; i < list_length(operands); ++i) {
      Node** operand = pg::slot_at(operands, i);
      if (pg::is<SubLink>(*operand)) from_condition(*operand);
      if (!pg::is<Var>(*operand) && is_constant_expression(*operand)) from_value(operand, true);
    }
  }

  void from_joins(Node* item) {
    if (const auto* list = pg::try_cast<FromExpr>(item)) {
      for (auto* child : pg::each<Node>(list->fromlist)) from_joins(child);
      from_condition(list->quals);
    } else if (const auto* join = pg::try_cast<JoinExpr>(item)) {
      from_joins(join->larg);
      from_joins(join->rarg);
      // PostgreSQL can run a FULL JOIN only if it sees that the rest of its condition is constant.
      if (join->jointype != JOIN_FULL) from_condition(join->quals);
    }
  }

  void from_assignments(List* assignments) {
    for (auto* column : pg::each<TargetEntry>(assignments)) {
      if (!column->resjunk) from_value(slot_of(&column->expr), false);
    }
  }

  void from_query(Query* query) {
    check_stack_depth();
    from_joins(pg::as_node(query->jointree));
    if (query->commandType != CMD_SELECT) from_assignments(query->targetList);
    if (query->onConflict != nullptr) from_assignments(query->onConflict->onConflictSet);
    for (auto* entry : pg::each<RangeTblEntry>(query->rtable)) {
      if (entry->rtekind == RTE_SUBQUERY) from_query(entry->subquery);
      for (auto* function : pg::each<RangeTblFunction>(entry->functions)) {
        if (unnested_array(function) != nullptr) from_value(&function->funcexpr, false);
      }
      for (auto* row : pg::each<List>(entry->values_lists)) {
        for (int i = 0; i < list_length(row); ++i) from_value(pg::slot_at(row, i), false);
      }
    }
    for (auto* cte : pg::each<CommonTableExpr>(query->cteList))
      from_query(pg::node_cast<Query>(cte->ctequery));
  }

  pg::Vector<int> numbers_;  // by the statement's own parameter number
  List* shared_ = NIL;
};

// Tells most shapes apart; equal() decides.
uint64 hash_shape(const Query* query) {
  uint64 hash = 0;
  const auto mix = [&hash](uint64 value) { hash = (std::rotl(hash, 5) ^ value) * 0x9E3779B97F4A7C15ULL; };
  pg::walk(query, [&](Node* node, int) {
    mix(nodeTag(node));
    if (const auto* var = pg::try_cast<Var>(node)) mix(static_cast<uint64>(var->varno) << 16 ^ var->varattno);
    if (const auto* entry = pg::try_cast<RangeTblEntry>(node)) mix(entry->relid);
    if (const auto* operation = pg::try_cast<OpExpr>(node)) mix(operation->opno);
    if (const auto* call = pg::try_cast<FuncExpr>(node)) mix(call->funcid);
    if (const auto* aggregate = pg::try_cast<Aggref>(node)) mix(aggregate->aggfnoid);
    if (const auto* level = pg::try_cast<Query>(node)) mix(level->commandType);
    return pg::Step::descend;
  });
  return hash;
}

}  // namespace

Extracted extract_literals(Query* query) {
  const Extractor extractor(query);
  return {extractor.arguments, hash_shape(query)};
}

}  // namespace colocate::planner
