#include "colocate/executor/aggregates.hpp"
#include "colocate/planner/equality.hpp"
#include "colocate/planner/shippable.hpp"
#include "colocate/planner/split.hpp"

namespace colocate::planner {
namespace {

// The expression that a GROUP BY item stands for. The pointer lets it be replaced.
Expr** grouped_expression(Query* query, SortGroupClause* clause) {
  TargetEntry* column = get_sortgroupclause_tle(clause, query->targetList);
  List** entry = pg::grouping_expressions(query);
  const auto* through_entry = entry ? pg::try_cast<Var>(column->expr) : nullptr;
  if (through_entry == nullptr) return &column->expr;
  return reinterpret_cast<Expr**>(pg::slot_at(*entry, through_entry->varattno - 1));
}

// Builds the nodes' half while it rewrites the query's expressions to read from it.
class Halves {
 public:
  Halves(Query* query, const Locus& locus)
      : query_(query),
        locus_(locus),
        from_(pg::entries_under(query->jointree)),
        index_(list_length(query->rtable) + 1) {}

  bool possible() const {
    const bool blocked =
        pg::any_of<Aggref>(upper_expressions(query_), [this](const Aggref* aggregate, int depth) {
          return static_cast<int>(aggregate->agglevelsup) == depth && (depth > 0 || !can_divide(aggregate));
        });
    for (auto* clause : pg::each<SortGroupClause>(query_->groupClause)) {
      Node* expression = pg::as_node(*grouped_expression(query_, clause));
      if (!is_shippable(expression) || expression_returns_set(expression)) return false;
    }
    // The nodes group by all the sets' columns at once.
    List* groups = list_copy(query_->groupClause);
    pg::for_each<Aggref>(upper_expressions(query_), [&](const Aggref* aggregate) {
      groups = list_concat(groups, aggregate->aggdistinct);
    });
    if (!grouping_is_sortable(groups) && !grouping_is_hashable(groups)) return false;
    return !blocked && (query_->hasAggs || query_->groupClause != NIL);
  }

  void split() {
    distinct_states_ = states_can_be_distinct();
    nodes_->jointree = query_->jointree;
    nodes_->hasSubLinks = true;
    nodes_->hasRowSecurity = query_->hasRowSecurity;
    pg::copy_entries(nodes_, query_, from_);
    for (auto* clause : pg::each<SortGroupClause>(query_->groupClause)) {
      Expr** expression = grouped_expression(query_, clause);
      Var* column = group_by(*expression, clause);
      groups_.emplace_back(*expression, column);
      *expression = pg::as_expr(column);
    }
    query_->targetList = rewrite(query_->targetList);
    query_->havingQual = rewrite(query_->havingQual);
    nodes_->hasAggs = nodes_->hasAggs || nodes_->groupClause == NIL;

    pg::drop_entries(query_, from_);
    deepen(nodes_);
    pg::add_subquery(query_, nodes_, "partial");
    set_move(pg::entry_at(query_, index_), new_move(Site::nodes, locus_.group));
    query_->jointree = makeFromExpr(pg::list_of(pg::reference_to(index_)), nullptr);
  }

 private:
  // A state counts each value once only if its group is not merged with others that hold the same value.
  bool states_can_be_distinct() const {
    return query_->groupingSets == NIL &&
           !pg::any_of<Aggref>(upper_expressions(query_), [this](const Aggref* aggregate, int depth) {
             return depth == 0 && aggregate->aggdistinct != NIL && !is_distinct_by_key(aggregate);
           });
  }

  // Equal arguments are then on one node.
  bool is_distinct_by_key(const Aggref* aggregate) const {
    return aggregate->aggorder == NIL && locus_.keeps_together(aggregate->aggdistinct, aggregate->args) &&
           executor::can_split(aggregate) && !depends_on_order(aggregate);
  }

  // DISTINCT sorts the input, which shows in the result of an aggregate that keeps the order.
  static bool depends_on_order(const Aggref* aggregate) {
    return type_is_array(aggregate->aggtype) || aggregate->aggtype == TEXTOID ||
           aggregate->aggtype == BYTEAOID || aggregate->aggfnoid >= FirstNormalObjectId;
  }

  bool can_divide(const Aggref* aggregate) const {
    if (aggregate->aggkind != AGGKIND_NORMAL || !is_shippable(aggregate)) return false;
    return aggregate->aggdistinct != NIL || (aggregate->aggorder == NIL && executor::can_split(aggregate));
  }

  Var* output(const Expr* expression, bool grouped) {
    for (auto* known : pg::each<TargetEntry>(nodes_->targetList)) {
      if (equal(known->expr, expression) && (!grouped || known->ressortgroupref != 0)) {
        return makeVarFromTargetEntry(index_, known);
      }
    }
    const AttrNumber number = pg::add_output(nodes_, pg::copy(expression), name_of(expression));
    return makeVarFromTargetEntry(index_, pg::nth<TargetEntry>(nodes_->targetList, number - 1));
  }

  const char* name_of(const Expr* expression) const {
    if (const auto* aggregate = pg::try_cast<Aggref>(expression)) return get_func_name(aggregate->aggfnoid);
    const auto* var = pg::try_cast<Var>(expression);
    return var ? get_rte_attribute_name(pg::entry_at(nodes_, var->varno), var->varattno) : "?column?";
  }

  Var* group_by(const Expr* expression, const SortGroupClause* like) {
    Var* column = output(expression, true);
    auto* entry = pg::nth<TargetEntry>(nodes_->targetList, column->varattno - 1);
    if (entry->ressortgroupref == 0) {
      SortGroupClause* clause = pg::copy(like);
      clause->tleSortGroupRef = entry->ressortgroupref = entry->resno;
      nodes_->groupClause = lappend(nodes_->groupClause, clause);
    }
    return column;
  }

  // The nodes group by the arguments too, and the coordinator runs the aggregate as it is on their groups.
  Aggref* over_distinct_values(const Aggref* aggregate) {
    Aggref* same = pg::copy(aggregate);
    for (auto* argument : pg::each<TargetEntry>(same->args)) {
      argument->expr =
          pg::as_expr(group_by(when_filtered(argument->expr, aggregate->aggfilter),
                               get_sortgroupref_clause(argument->ressortgroupref, same->aggdistinct)));
    }
    if (same->aggfilter != nullptr) {
      auto* boolean = pg::make_node<SortGroupClause>();
      get_sort_group_operators(BOOLOID, true, true, false, &boolean->sortop, &boolean->eqop, nullptr,
                               &boolean->hashable);
      same->aggfilter = pg::as_expr(group_by(same->aggfilter, boolean));
    }
    return same;
  }

  // An argument must not be computed for the rows that FILTER drops.
  static Expr* when_filtered(Expr* argument, Expr* filter) {
    if (filter == nullptr || pg::is<Var>(argument)) return argument;
    auto* when = static_cast<CaseWhen*>(palloc0(sizeof(CaseWhen)));
    *when = {.xpr = {T_CaseWhen}, .expr = filter, .result = argument, .location = -1};
    auto* choice = pg::make_node<CaseExpr>();
    choice->casetype = exprType(pg::as_node(argument));
    choice->casecollid = exprCollation(pg::as_node(argument));
    choice->args = pg::list_of(when);
    choice->defresult = pg::as_expr(makeNullConst(choice->casetype, -1, choice->casecollid));
    choice->location = -1;
    return pg::as_expr(choice);
  }

  Node* divide(const Aggref* aggregate) {
    if (aggregate->aggdistinct != NIL && !distinct_states_) {
      return pg::as_node(over_distinct_values(aggregate));
    }
    nodes_->hasAggs = true;
    Var* state = output(pg::as_expr(executor::partial_aggregate(aggregate)), false);
    return pg::as_node(executor::combining_aggregate(aggregate, pg::as_expr(state)));
  }

  template <class Tree>
  Tree* rewrite(const Tree* tree) {
    return pg::mutate(tree, [this](Node* node, int depth) -> Node* {
      if (depth == 0 && pg::is<Aggref>(node)) return divide(pg::node_cast<Aggref>(node));
      for (const auto& [expression, column] : groups_) {
        if (depth == 0 && equal(node, expression) && is_correlated(node))
          return pg::as_node(pg::copy(column));
      }
      const auto* var = pg::try_cast<Var>(node);
      if (var == nullptr || static_cast<int>(var->varlevelsup) != depth ||
          !bms_is_member(var->varno, from_)) {
        return nullptr;
      }
      // A grouped column seen from a subquery, or one that a grouped primary key determines.
      Var* own = pg::copy(var);
      own->varlevelsup = 0;
      Var* column = output(pg::as_expr(own), false);
      column->varlevelsup = depth;
      return pg::as_node(column);
    });
  }

  Query* query_;
  const Locus& locus_;
  Relids from_;
  int index_;
  bool distinct_states_ = false;
  Query* nodes_ = pg::empty_select();
  pg::Vector<std::pair<Expr*, Var*>> groups_;
};

}  // namespace

bool split_aggregates(Query* query, const Locus& locus) {
  Halves halves(query, locus);
  if (!halves.possible()) return false;
  halves.split();
  return true;
}

}  // namespace colocate::planner
