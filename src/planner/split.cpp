#include "colocate/planner/split.hpp"

#include "colocate/planner/shippable.hpp"

namespace colocate::planner {
namespace {

// Whether each group and each window partition has all its rows on one node.
bool groups_are_whole(const Query* query, const Locus& locus) {
  if (locus.one_node()) return true;
  if (is_aggregated(query) && (query->groupClause == NIL || query->groupingSets != NIL ||
                               !locus.keeps_together(query->groupClause, query->targetList))) {
    return false;
  }
  for (auto* window : pg::each<WindowClause>(query->windowClause)) {
    if (!locus.keeps_together(window->partitionClause, query->targetList)) return false;
  }
  return true;
}

// The bound, or `if_null`, capped so that two of them can be added.
Node* capped(const Node* bound, int64 if_null) {
  constexpr int64 kCap = PG_INT64_MAX / 2;
  auto* known = pg::make_node<CoalesceExpr>();
  known->coalescetype = INT8OID;
  known->args = pg::list_of(pg::copy(bound), pg::as_node(pg::bigint_constant(std::min(if_null, kCap))));
  known->location = -1;
  return pg::as_node(makeFuncExpr(F_INT8SMALLER, INT8OID,
                                  pg::list_of(pg::as_node(known), pg::as_node(pg::bigint_constant(kCap))),
                                  InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL));
}

// How many rows each node must give: the limit and the offset together.
Node* node_limit(const Query* query) {
  Node* bounds = pg::as_node(pg::list_of(query->limitCount, query->limitOffset));
  if (query->limitCount == nullptr || checkExprHasSubLink(bounds) || contain_volatile_functions(bounds)) {
    return nullptr;
  }
  if (query->limitOffset == nullptr) return pg::copy(query->limitCount);
  return pg::as_node(makeFuncExpr(
      F_INT8PL, INT8OID, pg::list_of(capped(query->limitCount, PG_INT64_MAX), capped(query->limitOffset, 0)),
      InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL));
}

// The nodes run the whole query. The coordinator merges their sorted rows, and repeats DISTINCT and LIMIT.
void finish_on_coordinator(Query* query, const Locus& locus, bool repeat_distinct) {
  const Query whole = *query;
  query->targetList = NIL;
  for (auto* column : pg::each<TargetEntry>(whole.targetList)) {
    query->targetList = lappend(query->targetList, flatCopyTargetEntry(column));
    pg::nth<TargetEntry>(query->targetList, column->resno - 1)->resjunk = false;
  }
  query->limitCount = node_limit(&whole);
  query->limitOffset = nullptr;
  if (query->limitCount == nullptr) query->limitOption = LIMIT_OPTION_COUNT;
  Move* move = move_whole(query, locus);

  for (auto* column : pg::each<TargetEntry>(whole.targetList)) {
    auto* passed = pg::nth<TargetEntry>(query->targetList, column->resno - 1);
    passed->resjunk = column->resjunk;
    passed->ressortgroupref = column->ressortgroupref;
  }
  query->limitCount = whole.limitCount;
  query->limitOffset = whole.limitOffset;
  query->limitOption = whole.limitOption;
  query->hasSubLinks = whole.hasSubLinks;
  if (repeat_distinct) {
    query->distinctClause = whole.distinctClause;
    query->hasDistinctOn = whole.hasDistinctOn;
  }
  if (repeat_distinct || whole.limitOption == LIMIT_OPTION_WITH_TIES) {
    query->sortClause = whole.sortClause;
    return;
  }
  for (auto* clause : pg::each<SortGroupClause>(pg::copy(whole.sortClause))) {
    clause->tleSortGroupRef = get_sortgroupclause_tle(clause, whole.targetList)->resno;
    move->order = lappend(move->order, clause);
  }
}

}  // namespace

Locus split_upper_part(const Scope& scope, Part& from, Order order) {
  Query* query = scope.query;
  const Locus& locus = from.locus;
  const bool limited = query->limitCount != nullptr || query->limitOffset != nullptr;
  // A node computes rows that the limit then drops.
  const bool too_many_calls = limited && !locus.one_node() && executor::has_side_effects(query->targetList);
  const bool shippable = query->setOperations != nullptr || is_shippable(upper_expressions(query));
  if (shippable && !too_many_calls && groups_are_whole(query, locus)) {
    const bool repeat_distinct =
        query->distinctClause != NIL && !locus.keeps_together(query->distinctClause, query->targetList);
    const bool merged = limited || (query->sortClause != NIL && order == Order::kept);
    const bool keeps_order = query->sortClause == NIL || order == Order::free;
    if (query->cteList == NIL && (locus.one_node() ? keeps_order : !repeat_distinct && !merged)) return locus;
    finish_on_coordinator(query, locus, repeat_distinct);
  } else if (!is_aggregated(query) || !split_aggregates(query, locus)) {
    scope.gather(from);
    query->jointree = from.jointree();
  }
  return Locus::coordinator();
}

}  // namespace colocate::planner
