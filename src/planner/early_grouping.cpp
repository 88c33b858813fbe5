#include "colocate/planner/early_grouping.hpp"

#include "colocate/planner/column_classes.hpp"
#include "colocate/planner/pushdown.hpp"
#include "colocate/planner/shippable.hpp"

namespace colocate::planner {
namespace {

// Grouping must shrink the table by this much, and the joins must not, or they would have saved the work.
constexpr double kWorthwhile = 4;

bool is_count(const Aggref* aggregate) {
  return aggregate->aggfnoid == F_COUNT_ || aggregate->aggfnoid == F_COUNT_ANY;
}

// Whether it is its own second half, as min and max are.
bool repeats_itself(const Aggref* aggregate) {
  if (aggregate->aggfnoid >= FirstNormalObjectId) return false;
  const std::string_view name = get_func_name(aggregate->aggfnoid);
  return name == "min" || name == "max" || name == "bool_and" || name == "bool_or";
}

bool is_exact_sum(const Aggref* aggregate) {
  const Oid function = aggregate->aggfnoid;
  return function == F_SUM_INT2 || function == F_SUM_INT4 || function == F_SUM_INT8 ||
         function == F_SUM_NUMERIC;
}

// Arguments are computed for rows that a join would have dropped, so they must not be able to fail.
bool may_fail(const Aggref* aggregate) {
  const auto is_risky = [](Oid function, void*) {
    return !get_func_leakproof(function) && function != F_NUMERIC_ADD && function != F_NUMERIC_SUB &&
           function != F_NUMERIC_MUL;
  };
  return pg::walk(pg::list_of(pg::as_node(aggregate->args), pg::as_node(aggregate->aggfilter)),
                  [&](Node* node, int) {
                    const bool risky = pg::is<CoerceToDomain>(node) || pg::is<SubscriptingRef>(node) ||
                                       check_functions_in_node(node, is_risky, nullptr);
                    return risky ? pg::Step::stop : pg::Step::descend;
                  });
}

// Equal values of these types cannot be told apart, so any one can stand for its group.
bool has_one_image(const Var* column) {
  constexpr std::array kTypes{BOOLOID,      INT2OID,        INT4OID, INT8OID, DATEOID,
                              TIMESTAMPOID, TIMESTAMPTZOID, UUIDOID, TEXTOID, VARCHAROID};
  return std::find(kTypes.begin(), kTypes.end(), static_cast<int>(column->vartype)) != kTypes.end() &&
         (column->varcollid == InvalidOid || get_collation_isdeterministic(column->varcollid));
}

bool is_plain_join(Query* query) {
  return !pg::walk(query, [](Node* node, int) {
    const auto* join = pg::try_cast<JoinExpr>(node);
    const auto* entry = pg::try_cast<RangeTblEntry>(node);
    const auto* var = pg::try_cast<Var>(node);
    const bool other = pg::is<SubLink>(node) || (join && join->jointype != JOIN_INNER) ||
                       (entry && (entry->rtekind == RTE_SUBQUERY || entry->lateral)) ||
                       (var && var->varattno <= 0);
    return other ? pg::Step::stop : pg::Step::descend;
  }) && !contain_volatile_functions(pg::as_node(query));
}

Expr* second_half(const Aggref* aggregate, Var* first_half) {
  Aggref* second = pg::copy(aggregate);
  second->args = pg::list_of(makeTargetEntry(pg::as_expr(first_half), 1, nullptr, false));
  second->aggfilter = nullptr;
  if (repeats_itself(aggregate)) return pg::as_expr(second);

  second->aggstar = false;
  second->aggfnoid = first_half->vartype == INT8OID ? F_SUM_INT8 : F_SUM_NUMERIC;
  second->aggtype = NUMERICOID;
  second->inputcollid = InvalidOid;
  second->aggargtypes = lappend_oid(NIL, first_half->vartype);
  if (aggregate->aggtype == NUMERICOID) return pg::as_expr(second);
  auto* total = makeFuncExpr(F_INT8_NUMERIC, INT8OID, pg::list_of(second), InvalidOid, InvalidOid,
                             COERCE_EXPLICIT_CAST);
  if (!is_count(aggregate)) return pg::as_expr(total);
  auto* or_zero = pg::make_node<CoalesceExpr>();
  or_zero->coalescetype = INT8OID;
  or_zero->args = pg::list_of(pg::as_node(total), pg::as_node(pg::bigint_constant(0)));
  or_zero->location = -1;
  return pg::as_expr(or_zero);
}

class EarlyGrouping {
 public:
  EarlyGrouping(const Scope& scope, int table) : scope_(scope), query_(scope.query), table_(table) {
    for (auto* conjunct : pg::each<Node>(conditions_of(query_))) {
      const bool own =
          bms_equal(pg::entries_used(conjunct), bms_make_singleton(table)) && is_shippable(conjunct);
      if (!list_member_ptr(policies(), conjunct))
        (own ? filters_ : joins_) = lappend(own ? filters_ : joins_, conjunct);
    }
    pg::for_each<Aggref>(upper_expressions(query_),
                         [this](Aggref* aggregate) { aggregates_ = lappend(aggregates_, aggregate); });
    columns_ = pg::columns_used(query_, table, pg::list_of(filters_, aggregates_, policies()));
  }

  bool is_right() const {
    for (auto* aggregate : pg::each<Aggref>(aggregates_)) {
      if (aggregate->aggdistinct || aggregate->aggorder || may_fail(aggregate) ||
          !(is_count(aggregate) || is_exact_sum(aggregate) || repeats_itself(aggregate)) ||
          !bms_is_subset(pg::entries_used(aggregate), bms_make_singleton(table_))) {
        return false;
      }
    }
    for (auto* column : pg::each<Var>(columns_)) {
      if (!has_one_image(column)) return false;
    }
    return columns_ != NIL;
  }

  bool pays(const Part& joined) const {
    const double rows = scope_.sizes.rows(query_, pg::as_node(pg::reference_to(table_)));
    double groups = node_count(placement_of(query_, table_).group);
    for (auto* column : pg::each<Expr>(columns_)) groups *= scope_.sizes.distinct(query_, column, rows);
    return groups * kWorthwhile <= rows && scope_.sizes.rows(query_, joined.tree) * kWorthwhile >= rows;
  }

  int apply() {
    Query* grouped = pg::empty_select();
    pg::copy_entries(grouped, query_, bms_make_singleton(table_));
    grouped->jointree = makeFromExpr(pg::list_of(pg::reference_to(table_)), pg::conjunction(filters_));
    grouped->hasAggs = true;
    for (auto* column : pg::each<Var>(columns_)) {
      auto* clause = pg::make_node<SortGroupClause>();
      get_sort_group_operators(column->vartype, true, true, false, &clause->sortop, &clause->eqop, nullptr,
                               &clause->hashable);
      clause->tleSortGroupRef =
          pg::add_output(grouped, column, get_rte_attribute_name(entry(), column->varattno));
      pg::nth<TargetEntry>(grouped->targetList, list_length(grouped->groupClause))->ressortgroupref =
          clause->tleSortGroupRef;
      grouped->groupClause = lappend(grouped->groupClause, clause);
    }
    const char* name = entry()->eref->aliasname;
    const int index = list_length(query_->rtable) + 1;
    Relids others = bms_del_member(pg::entries_under(query_->jointree), table_);
    query_->jointree = makeFromExpr(pg::list_of(pg::reference_to(index)), pg::conjunction(joins_));
    for (int i = -1; (i = bms_next_member(others, i)) >= 0;) {
      query_->jointree->fromlist = lappend(query_->jointree->fromlist, pg::reference_to(i));
    }
    pg::drop_entry(query_, table_);
    *query_ = *pg::mutate(query_, [&](Node* node, int depth) -> Node* {
      if (depth > 0) return node;  // a WITH query
      const auto* var = pg::try_cast<Var>(node);
      const auto* aggregate = pg::try_cast<Aggref>(node);
      if (aggregate == nullptr && (var == nullptr || var->varno != table_)) return nullptr;
      if (tlist_member(pg::as_expr(node), grouped->targetList) == nullptr)
        pg::add_output(grouped, node, "partial");
      Var* column = makeVarFromTargetEntry(index, tlist_member(pg::as_expr(node), grouped->targetList));
      return aggregate ? pg::as_node(second_half(aggregate, column)) : pg::as_node(column);
    });
    return pg::add_subquery(query_, grouped, name);
  }

 private:
  RangeTblEntry* entry() const { return pg::entry_at(query_, table_); }

  List* policies() const {
    List* conjuncts = NIL;
    for (auto* any : pg::each<RangeTblEntry>(query_->rtable)) {
      for (auto* policy : pg::each<Node>(any->securityQuals))
        conjuncts = list_concat(conjuncts, pg::conjuncts_of(policy));
    }
    return conjuncts;
  }

  const Scope& scope_;
  Query* query_;
  int table_;
  List* filters_ = NIL;
  List* joins_ = NIL;
  List* aggregates_ = NIL;
  List* columns_ = NIL;  // those that the rest of the query needs
};

}  // namespace

std::optional<int> group_early(const Scope& scope, const Part& joined) {
  const auto is_mark = [](const FuncExpr* call) { return is_move_mark(pg::as_node(call)); };
  if (!scope.query->hasAggs || !pg::any_of<FuncExpr>(joined.tree, is_mark) || !is_plain_join(scope.query)) {
    return std::nullopt;
  }
  for (int index = -1; (index = bms_next_member(joined.entries, index)) >= 0;) {
    if (pg::entry_at(scope.query, index)->rtekind != RTE_RELATION ||
        placement_of(scope.query, index).site != Site::nodes) {
      continue;
    }
    EarlyGrouping grouping(scope, index);
    // A forced strategy is for tests, which want every path taken on small tables.
    const bool forced = forced_strategy() == core::JoinStrategy::repartition;
    if (grouping.is_right() && (forced || grouping.pays(joined))) return grouping.apply();
  }
  return std::nullopt;
}

}  // namespace colocate::planner
