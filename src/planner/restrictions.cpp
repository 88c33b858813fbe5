#include "colocate/planner/restrictions.hpp"

#include "colocate/catalog/token.hpp"
#include "colocate/executor/early_triggers.hpp"
#include "colocate/pg/writing.hpp"
#include "colocate/planner/equality.hpp"
#include "colocate/planner/long_lists.hpp"
#include "colocate/planner/normalize.hpp"
#include "colocate/planner/shippable.hpp"

namespace colocate::planner {
namespace {

using Level = Restrictions::Level;

// Past this many combinations of the key's columns, it counts as not pinned.
constexpr size_t kMaxPins = 10000;

// In `$1 ~ '^[0-9]+$' AND key = $1::int`, the cast must not run before the test has passed.
bool is_guarded(const Level* level, const Node* expression) {
  if (pg::is<Param>(expression) || pg::is<Const>(expression) || pg::is<ArrayExpr>(expression)) return false;
  if (!pg::any_of<Param>(expression, [](const Param*) { return true; })) return false;
  List* conditions = pg::conjuncts_of(level->query->jointree->quals);
  for (const List* conjuncts : level->conjuncts) conditions = list_concat_unique_ptr(conditions, conjuncts);
  return pg::any_of<Param>(expression, [conditions](const Param* input) {
    const auto is_input = [input](const Param* tested) { return equal(tested, input); };
    for (auto* conjunct : pg::each<Node>(conditions)) {
      if (!is_correlated(conjunct) && pg::any_of<Param>(conjunct, is_input)) return true;
    }
    return false;
  });
}

// The expression as a Value, if nothing inside the analysed query feeds it.
Expr* as_value(const Level* level, const Expr* expression) {
  const bool computed = pg::walk(expression, [level](Node* node, int) {
    const auto* var = pg::try_cast<Var>(node);
    const auto* param = pg::try_cast<Param>(node);
    const bool inside = (var && static_cast<int>(var->varlevelsup) <= level->depth) ||
                        (param && param->paramkind != PARAM_EXTERN) || pg::is<SubLink>(node) ||
                        pg::is<Aggref>(node) || pg::is<WindowFunc>(node) || pg::is<GroupingFunc>(node);
    return inside ? pg::Step::stop : pg::Step::descend;
  });
  Node* node = pg::as_node(expression);
  if (computed || is_guarded(level, node) || contain_volatile_functions(node) || expression_returns_set(node))
    return nullptr;
  node = pg::copy(node);
  IncrementVarSublevelsUp(node, -level->depth, 1);
  return pg::as_expr(node);
}

// Follows equalities from one column to values. Each column is visited once, so no reasoning is circular.
class Search {
 public:
  // With `nulls_count`, the values must include NULL if the column can be NULL. No equality holds for one.
  explicit Search(const catalog::KeyColumn& column, bool nulls_count = false)
      : column_(column), nulls_count_(nulls_count) {}

  pg::Vector<Choice> found;

  void from_expression(const Level* level, const Expr* expression) {
    const Expr* stripped = strip_casts(expression);
    const auto* var = pg::try_cast<Var>(stripped);
    if (var == nullptr || static_cast<int>(var->varlevelsup) > level->depth) {
      if (const auto value = scalar(level, expression)) found.push_back({*value});
      return;
    }
    if (hashed_type(stripped, column_) == InvalidOid || !keeps_hash(var->varcollid, column_)) return;
    for (Index up = var->varlevelsup; up > 0; --up) level = level->parent;
    from_column(level, var->varno, var->varattno);
  }

  void from_column(const Level* level, int index, AttrNumber attnum) {
    check_stack_depth();
    const Visit visit{level, index, attnum};
    if (attnum <= 0 || std::find(visited_.begin(), visited_.end(), visit) != visited_.end()) return;
    visited_.push_back(visit);
    for (auto* conjunct : pg::each<Node>(level->conjuncts[index])) from_conjunct(visit, conjunct);
    from_definition(visit);
    for (auto* output : pg::each<TargetEntry>(level->query->targetList)) {
      if (level->query->setOperations || level->query->commandType != CMD_SELECT) break;
      if (!output->resjunk && visit.is(output->expr)) from_output(level, output->resno);
    }
  }

 private:
  struct Visit {
    const Level* level;
    int index;
    AttrNumber attnum;

    bool operator==(const Visit&) const = default;
    bool is(const void* expression) const {
      const auto* var = pg::try_cast<Var>(strip_casts(expression));
      return var != nullptr && var->varlevelsup == 0 && var->varno == index && var->varattno == attnum;
    }
  };

  std::optional<Value> scalar(const Level* level, const Expr* expression) const {
    const Expr* stripped = strip_casts(expression);
    if (hashed_type(stripped, column_) != InvalidOid) expression = stripped;
    Expr* value = as_value(level, expression);
    if (value == nullptr || hashed_type(value, column_) == InvalidOid) return std::nullopt;
    return Value{value, false};
  }

  std::optional<Choice> elements(const Level* level, const Expr* expression) const {
    Expr* array = as_value(level, expression);
    if (!array ||
        !catalog::ColumnHasher::find(column_, get_base_element_type(exprType(pg::as_node(array))))) {
      return std::nullopt;
    }
    return Choice{{array, true}};
  }

  const Expr* other_operand(const Visit& visit, const Node* conjunct) const {
    const auto equality = as_equality(conjunct, column_);
    if (!equality) return nullptr;
    if (visit.is(equality->left)) return equality->right;
    return visit.is(equality->right) ? equality->left : nullptr;
  }

  // The values that the condition itself lists for the column.
  std::optional<Choice> listed(const Visit& visit, const Node* condition) const {
    if (const Expr* other = other_operand(visit, condition)) {
      if (const auto value = scalar(visit.level, other)) return Choice{*value};
    } else if (const auto* any = pg::try_cast<ScalarArrayOpExpr>(condition)) {
      if (!any->useOr || !visit.is(linitial(any->args)) ||
          !keeps_hash(any->opno, any->inputcollid, column_)) {
        return std::nullopt;
      }
      return elements(visit.level, pg::nth<Expr>(any->args, 1));
    } else if (is_andclause(condition)) {
      for (auto* term : pg::each<Node>(pg::conjuncts_of(condition))) {
        if (auto choice = listed(visit, term)) return choice;
      }
    } else if (is_orclause(condition)) {
      Choice all;
      for (auto* term : pg::each<Node>(pg::node_cast<BoolExpr>(condition)->args)) {
        const auto choice = listed(visit, term);
        if (!choice) return std::nullopt;
        all.insert(all.end(), choice->begin(), choice->end());
      }
      return all;
    }
    return std::nullopt;
  }

  // Calls `use(operand, output column)` for each equality that an IN sublink tests.
  template <class Use>
  void for_each_tested(const SubLink* sublink, Use&& use) const {
    for (auto* test : pg::each<Node>(pg::conjuncts_of(sublink->testexpr))) {
      const auto equality = as_equality(test, column_);
      const auto* output = equality ? pg::try_cast<Param>(equality->right) : nullptr;
      if (output != nullptr && output->paramkind == PARAM_SUBLINK) {
        use(equality->left, static_cast<AttrNumber>(output->paramid));
      }
    }
  }

  void from_conjunct(const Visit& visit, const Node* conjunct) {
    if (auto choice = listed(visit, conjunct)) {
      found.push_back(std::move(*choice));
    } else if (const Expr* other = other_operand(visit, conjunct)) {
      from_expression(visit.level, other);
    }
    for (const Level* child : visit.level->children) {
      if (pg::as_node(child->positive_in) != conjunct) continue;
      for_each_tested(child->positive_in, [&](const Expr* operand, AttrNumber output) {
        if (visit.is(operand)) into(child, output);
      });
    }
  }

  void from_definition(const Visit& visit) {
    for (const Level* child : visit.level->children) {
      if (child->index_in_parent == visit.index) into(child, visit.attnum);
    }
    const RangeTblEntry* entry = pg::entry_at(visit.level->query, visit.index);
    if (entry->rtekind == RTE_FUNCTION) from_arrays(visit, entry->functions);
    if (entry->rtekind != RTE_VALUES) return;
    Choice all;
    for (auto* row : pg::each<List>(entry->values_lists)) {
      const auto value = scalar(visit.level, pg::nth<Expr>(row, visit.attnum - 1));
      if (!value) return;
      all.push_back(*value);
    }
    found.push_back(std::move(all));
  }

  // unnest(array, array) pads the shorter one with nulls.
  void from_arrays(const Visit& visit, const List* functions) {
    if (visit.attnum > list_length(functions) || (nulls_count_ && list_length(functions) > 1)) return;
    const Expr* array = nullptr;
    for (int i = 0; i < visit.attnum; ++i) {
      array = unnested_array(pg::nth<RangeTblFunction>(functions, i));
      if (array == nullptr) return;
    }
    if (auto choice = elements(visit.level, array)) found.push_back(std::move(*choice));
  }

  void into(const Level* subquery, AttrNumber output) {
    if (subquery->query->setOperations != nullptr) return;
    from_expression(subquery, get_tle_by_resno(subquery->query->targetList, output)->expr);
  }

  // From a subquery's output column to what its parent does with it.
  void from_output(const Level* level, AttrNumber output) {
    if (!passes_filter(level->query, output)) return;
    const Level* parent = level->parent;
    if (level->positive_in != nullptr) {
      for_each_tested(level->positive_in, [&](const Expr* operand, AttrNumber tested) {
        if (tested != output) return;
        Expr* seen_from_inside = pg::copy(operand);
        IncrementVarSublevelsUp(pg::as_node(seen_from_inside), 1, 0);
        from_expression(level, seen_from_inside);
      });
    } else if (level->index_in_parent != 0 && parent->query->setOperations != nullptr) {
      const Expr* combined = get_tle_by_resno(parent->query->targetList, output)->expr;
      if (hashed_type(combined, column_) != InvalidOid &&
          keeps_hash(exprCollation(pg::as_node(combined)), column_)) {
        from_output(parent, output);
      }
    } else if (level->index_in_parent != 0) {
      from_column(parent, level->index_in_parent, output);
    }
  }

  const catalog::KeyColumn& column_;
  bool nulls_count_;
  pg::Vector<Visit> visited_;
};

std::optional<Choice> narrowest(const pg::Vector<Choice>& choices) {
  const auto width = [](const Choice& choice) { return choice.size() * 2 + (choice[0].is_array ? 1 : 0); };
  const auto best = std::min_element(choices.begin(), choices.end(),
                                     [&](const Choice& a, const Choice& b) { return width(a) < width(b); });
  return best == choices.end() ? std::nullopt : std::optional(*best);
}

bool same_pin(const Pin& a, const Pin& b) {
  return std::equal(a.begin(), a.end(), b.begin(), [](const Value& x, const Value& y) {
    return x.is_array == y.is_array && equal(x.expression, y.expression);
  });
}

bool can_add_nulls(const Query* query) {
  return pg::any_of<JoinExpr>(query, [](const JoinExpr* join) { return IS_OUTER_JOIN(join->jointype); }) ||
         pg::any_of<Query>(query, [](const Query* level) { return level->groupingSets != NIL; });
}

}  // namespace

bool Pins::single() const {
  return pins.size() <= 1 && (pins.empty() || std::none_of(pins[0].begin(), pins[0].end(),
                                                           [](const Value& v) { return v.is_array; }));
}

Restrictions::Restrictions(Query* root, const SubLink* positive_in)
    : root_(add_level(root, nullptr, 0, positive_in)) {}

Level* Restrictions::add_level(Query* query, Level* parent, int index_in_parent, const SubLink* positive_in) {
  check_stack_depth();
  auto* level = pg::make<Level>(query, parent, parent ? parent->depth + 1 : 0, index_in_parent, positive_in);
  level->conjuncts.resize(list_length(query->rtable) + 1, NIL);
  if (parent != nullptr) parent->children.push_back(level);

  if (query->commandType == CMD_MERGE) {
    List* condition = pg::conjuncts_of(*pg::merge_condition(query));
    add_from(level, pg::as_node(pg::reference_to(query->resultRelation)),
             pg::acts_on_unmatched_target(query) ? NIL : condition);
    add_from(level, pg::nth<Node>(query->jointree->fromlist, 0),
             pg::unmatched_source_actions(query) != NIL ? NIL : condition);
  } else {
    // Neither the table of an INSERT nor a view with INSTEAD OF triggers is in FROM.
    if (query->resultRelation != 0 &&
        !bms_is_member(query->resultRelation, pg::entries_under(query->jointree))) {
      leaves_.push_back({level, query->resultRelation, placement_of(query, query->resultRelation)});
    }
    add_from(level, pg::as_node(query->jointree), NIL);
  }
  pg::for_each<RangeTblRef>(query->setOperations,
                            [&](RangeTblRef* arm) { add_from(level, pg::as_node(arm), NIL); });

  for (auto* cte : pg::each<CommonTableExpr>(query->cteList)) {
    add_level(pg::node_cast<Query>(cte->ctequery), level, 0, nullptr);
  }
  List* conditions = NIL;
  for (List* conjuncts : level->conjuncts) conditions = list_concat(conditions, conjuncts);
  pg::walk(query, [&](Node* node, int depth) {
    if (auto* sublink = pg::try_cast<SubLink>(node)) {
      add_level(pg::node_cast<Query>(sublink->subselect), level, 0,
                is_positive_in(sublink, conditions) ? sublink : nullptr);
    }
    return depth > 0 ? pg::Step::skip : pg::Step::descend;
  });
  return level;
}

// A join's condition drops rows only of the sides that it does not preserve.
void Restrictions::add_from(Level* level, const Node* item, List* conjuncts) {
  if (const auto* list = pg::try_cast<FromExpr>(item)) {
    conjuncts = list_concat_copy(conjuncts, pg::conjuncts_of(list->quals));
    for (auto* child : pg::each<Node>(list->fromlist)) add_from(level, child, conjuncts);
    return;
  }
  if (const auto* join = pg::try_cast<JoinExpr>(item)) {
    List* with_own = list_concat_copy(conjuncts, pg::conjuncts_of(join->quals));
    add_from(level, join->larg, join->jointype == JOIN_INNER ? with_own : conjuncts);
    add_from(level, join->rarg, join->jointype == JOIN_FULL ? conjuncts : with_own);
    return;
  }
  const int index = pg::node_cast<RangeTblRef>(item)->rtindex;
  const RangeTblEntry* entry = pg::entry_at(level->query, index);
  for (auto* policy : pg::each<Node>(entry->securityQuals)) {
    conjuncts = list_concat_copy(conjuncts, pg::conjuncts_of(policy));
  }
  level->conjuncts[index] = conjuncts;
  if (entry->rtekind == RTE_CTE && static_cast<int>(entry->ctelevelsup) <= level->depth) return;
  if (is_leaf(entry)) {
    leaves_.push_back({level, index, placement_of(level->query, index)});
  } else if (entry->rtekind == RTE_SUBQUERY) {
    add_level(entry->subquery, level, index, nullptr);
  }
}

pg::Vector<Choice> Restrictions::choices(const Leaf& leaf, const catalog::KeyColumn& column) const {
  Search search(column);
  search.from_column(leaf.level, leaf.index, column.attnum);
  return std::move(search.found);
}

std::optional<Choice> Restrictions::inserted_values(const Leaf& target,
                                                    const catalog::KeyColumn& column) const {
  const Expr* key = inserted_expression(target.level->query, column.attnum);
  if (is_correlated(key) && can_add_nulls(target.level->query)) return std::nullopt;
  Search search(column, true);
  search.from_expression(target.level, key);
  return narrowest(search.found);
}

std::optional<Pins> Restrictions::pins(const Leaf& leaf) const {
  const Query* query = leaf.level->query;
  const bool inserted = query->commandType == CMD_INSERT && leaf.index == query->resultRelation;
  Pins result{leaf.placement.group, {}, leaf.placement.key};
  for (const catalog::KeyColumn& column : leaf.placement.key) {
    const auto choice = inserted ? inserted_values(leaf, column) : narrowest(choices(leaf, column));
    if (result.pins.empty()) result.pins.emplace_back();
    if (!choice || (result.pins.size() > 1 && result.pins.size() * choice->size() > kMaxPins)) {
      return std::nullopt;
    }
    pg::Vector<Pin> longer;
    for (const Pin& prefix : result.pins) {
      for (const Value& value : *choice) {
        longer.push_back(prefix);
        longer.back().push_back(value);
      }
    }
    result.pins = std::move(longer);
  }
  return result;
}

std::optional<Pins> Restrictions::pins() const {
  std::optional<Pins> all;
  for (const Leaf& leaf : leaves_) {
    if (leaf.placement.site != Site::nodes) continue;
    auto own = pins(leaf);
    if (!own) return std::nullopt;
    if (!all) {
      all = std::move(own);
      continue;
    }
    if (own->group != all->group ||
        !std::equal(own->key.begin(), own->key.end(), all->key.begin(), all->key.end(), hash_alike)) {
      return std::nullopt;
    }
    for (const Pin& pin : own->pins) {
      const auto same = [&](const Pin& known) { return same_pin(known, pin); };
      if (std::none_of(all->pins.begin(), all->pins.end(), same)) all->pins.push_back(pin);
    }
  }
  return all;
}

Expr* inserted_expression(const Query* insert, AttrNumber column) {
  Relation table = table_open(pg::entry_at(insert, insert->resultRelation)->relid, NoLock);
  const FormData_pg_attribute* attribute = TupleDescAttr(RelationGetDescr(table), column - 1);
  Node* value = nullptr;
  if (attribute->attgenerated != '\0') {
    value = pg::mutate(build_column_default(table, column), [insert](Node* node, int) -> Node* {
      const auto* input = pg::try_cast<Var>(node);
      return input ? pg::as_node(inserted_expression(insert, input->varattno)) : nullptr;
    });
  } else if (const TargetEntry* assigned = get_tle_by_resno(insert->targetList, column)) {
    value = pg::as_node(pg::copy(assigned->expr));
  } else {
    value = pg::as_node(makeNullConst(attribute->atttypid, attribute->atttypmod, attribute->attcollation));
  }
  table_close(table, NoLock);
  return pg::as_expr(value);
}

bool is_positive_in(const SubLink* sublink, List* conjuncts) {
  return sublink->subLinkType == ANY_SUBLINK && list_member_ptr(conjuncts, sublink);
}

std::optional<Pins> route_of(Query* query) {
  const Restrictions restrictions(query);
  for (const Restrictions::Leaf& leaf : restrictions.leaves()) {
    if (leaf.placement.site == Site::coordinator || move_of(leaf.entry())) return std::nullopt;
  }
  auto pins = restrictions.pins();
  // A change has to run where its rows are, and calls the coordinator back for what belongs there.
  const bool has_choice = query->commandType == CMD_SELECT || query->commandType == CMD_INSERT;
  if (pins && has_choice && !is_routable(query)) return std::nullopt;
  for (const auto* write : pg::each<Query>(pg::writes_in(query))) {
    if (executor::needs_early_triggers(write)) return std::nullopt;
  }
  return pins;
}

}  // namespace colocate::planner
