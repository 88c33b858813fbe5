#include "colocate/planner/from_items.hpp"

#include "colocate/planner/equality.hpp"
#include "colocate/planner/normalize.hpp"
#include "colocate/planner/pushdown.hpp"
#include "colocate/planner/shippable.hpp"
#include "colocate/planner/subqueries.hpp"

namespace colocate::planner {
namespace {

List* expressions_of(const RangeTblEntry* entry) {
  return pg::list_of(pg::as_node(entry->rtekind == RTE_FUNCTION ? entry->functions : NIL),
                     pg::as_node(entry->values_lists), pg::as_node(entry->tablefunc),
                     pg::as_node(entry->tablesample));
}

// A user's function may read tables, which every node would then do again.
bool gives_same_rows_everywhere(const RangeTblEntry* entry) {
  List* expressions = expressions_of(entry);
  const auto may_read = [](const FuncExpr* call) {
    return call->funcid >= FirstNormalObjectId && func_volatile(call->funcid) != PROVOLATILE_IMMUTABLE;
  };
  return entry->tablesample == nullptr && !has_many_values(entry) &&
         !contain_volatile_functions(pg::as_node(expressions)) && is_shippable(expressions) &&
         !pg::any_of<FuncExpr>(expressions, may_read);
}

bool is_sorted(const Query* query) {
  int only = 0;
  if (query->sortClause != NIL) return true;
  return bms_get_singleton_member(pg::entries_under(query->jointree), &only) &&
         pg::entry_at(query, only)->rtekind == RTE_SUBQUERY && is_sorted(pg::entry_at(query, only)->subquery);
}

Part place_subquery(const Scope& scope, int index, List* conjuncts, Part part) {
  RangeTblEntry* entry = pg::entry_at(scope.query, index);
  push_filters_into(entry, index, conjuncts);
  const bool alone = bms_num_members(pg::entries_under(scope.query->jointree)) == 1;
  part.ordered = alone && is_sorted(entry->subquery);
  // The row type of a temporary view exists only here.
  if (uses_temporary_values(scope.query, part.entries)) {
    place_on_coordinator(scope.sizes, entry->subquery);
    part.locus = Locus::coordinator();
  } else {
    const Locus locus = place_query(scope.sizes, entry->subquery, alone ? Order::kept : Order::free);
    part.locus = locus.through_outputs(entry->subquery, index);
  }
  return part;
}

}  // namespace

void wrap_in_subquery(Query* query, int index) {
  RangeTblEntry* entry = pg::entry_at(query, index);
  Query* wrapper = pg::empty_select();
  pg::copy_entries(wrapper, query, bms_make_singleton(index));
  wrapper->jointree->fromlist = pg::list_of(pg::reference_to(index));
  wrapper->hasSubLinks = true;
  for (auto* column : pg::each<Node>(pg::columns_of(entry, index))) pg::add_output(wrapper, column);
  deepen(wrapper);
  pg::for_each<Var>(entry->tablesample, [](Var* var, int depth) {
    if (static_cast<int>(var->varlevelsup) == depth) ++var->varlevelsup;
  });
  pg::entry_at(wrapper, index)->lateral = false;
  pg::become_subquery(entry, wrapper);

  // System columns and the whole row follow the others.
  entry->eref = pg::copy(entry->eref);
  pg::for_each<Var>(query, [&](Var* var, int depth) {
    if (var->varno != index || static_cast<int>(var->varlevelsup) != depth || var->varattno > 0) return;
    Var* inner = pg::copy(var);
    inner->varlevelsup = 0;
    const TargetEntry* known = tlist_member(pg::as_expr(inner), wrapper->targetList);
    if (known == nullptr)
      entry->eref->colnames = lappend(entry->eref->colnames, makeString(pstrdup("system")));
    var->varattno = var->varattnosyn = known ? known->resno : pg::add_output(wrapper, inner, "system");
  });
}

Part place_entry(const Scope& scope, int index, List* conjuncts) {
  const RangeTblEntry* entry = pg::entry_at(scope.query, index);
  Part part{pg::as_node(pg::reference_to(index)), bms_make_singleton(index)};
  if (index == scope.grouped_early) {
    const int table = bms_singleton_member(pg::entries_under(entry->subquery->jointree));
    part.locus = Locus::of_leaf(entry->subquery, table).through_outputs(entry->subquery, index);
  } else if (entry->rtekind == RTE_SUBQUERY) {
    part = place_subquery(scope, index, conjuncts, part);
  } else if (is_leaf(entry)) {
    part.locus = Locus::of_leaf(scope.query, index);
  }
  if (part.locus.site == Site::everywhere && !gives_same_rows_everywhere(entry)) {
    part.locus = Locus::coordinator();
  }
  settle(scope, part, sublinks_of(pg::list_of(entry->securityQuals, expressions_of(entry))));
  return part;
}

Relids lateral_dependencies(const Query* query, const Node* item) {
  Relids own = pg::entries_under(item);
  Relids used = nullptr;
  for (int index = -1; (index = bms_next_member(own, index)) >= 0;) {
    const RangeTblEntry* entry = pg::entry_at(query, index);
    if (entry->lateral)
      used = bms_join(used, pg::entries_used(lappend(expressions_of(entry), entry->subquery)));
  }
  return bms_difference(used, own);
}

void settle_dependent(const Scope& scope, Part& outer, Node* item) {
  Relids entries = pg::entries_under(item);
  pg::Vector<Subquery> subqueries = sublinks_of(item);
  bool shippable = is_shippable_around_sublinks(item);
  bool repeatable = true;
  for (int index = -1; (index = bms_next_member(entries, index)) >= 0;) {
    RangeTblEntry* entry = pg::entry_at(scope.query, index);
    if (is_leaf(entry)) wrap_in_subquery(scope.query, index);
    shippable = shippable && is_shippable(lappend(expressions_of(entry), entry->subquery));
    repeatable = repeatable && gives_same_rows_everywhere(entry);
    if (entry->rtekind == RTE_SUBQUERY) subqueries.push_back({entry->subquery, nullptr, false});
    for (const Subquery& sublink : sublinks_of(pg::list_of(entry->securityQuals, expressions_of(entry)))) {
      subqueries.push_back(sublink);
    }
  }
  if (!shippable || (!repeatable && outer.locus.site == Site::everywhere)) {
    if (!scope.is_written(outer)) scope.gather(outer);
  } else {
    move_outer_rows(scope, outer, subqueries);
  }
  settle(scope, outer, subqueries);
}

bool matches_one_row(const Query* query, const Part& part, Relids others, List* conjuncts) {
  int index = 0;
  if (!bms_get_singleton_member(part.entries, &index)) return false;
  List* unmatched = pg::primary_key_of(query, index);
  if (unmatched == NIL) return false;
  for (auto* conjunct : pg::each<Node>(conjuncts)) {
    if (!hashing_for(conjunct) ||
        !bms_is_subset(pg::entries_used(conjunct), bms_union(others, part.entries))) {
      continue;
    }
    for (auto* operand : pg::each<Node>(pg::node_cast<OpExpr>(conjunct)->args)) {
      unmatched = list_delete(unmatched, const_cast<Expr*>(strip_casts(operand)));
    }
  }
  return unmatched == NIL;
}

}  // namespace colocate::planner
