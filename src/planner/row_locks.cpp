#include "colocate/planner/row_locks.hpp"

#include "colocate/planner/pushdown.hpp"

namespace colocate::planner {
namespace {

List* identity_of_rows(Query* query) {
  const auto is_outer = [](const JoinExpr* join, int depth) {
    return depth == 0 && IS_OUTER_JOIN(join->jointype);
  };
  if (pg::any_of<JoinExpr>(query->jointree, is_outer)) return NIL;
  Relids entries = pg::entries_under(query->jointree);
  List* identity = NIL;
  for (int index = -1; (index = bms_next_member(entries, index)) >= 0;) {
    List* columns = pg::primary_key_of(query, index);
    if (columns == NIL) return NIL;
    identity = list_concat(identity, columns);
  }
  return identity;
}

Query* without_limit(const Query* query) {
  Query* all = pg::copy(query);
  all->limitCount = all->limitOffset = nullptr;
  IncrementVarSublevelsUp(pg::as_node(all), 1, 1);
  return all;
}

// The identity of each row, in the query's order.
Query* candidates_of(const Query* query, List* identity) {
  Query* candidates = without_limit(query);
  candidates->rowMarks = NIL;
  candidates->hasForUpdate = false;
  List* columns = std::exchange(candidates->targetList, NIL);
  for (auto* column : pg::each<Var>(identity)) pg::add_output(candidates, pg::copy(column));
  for (auto* column : pg::each<TargetEntry>(columns)) {
    if (column->ressortgroupref == 0) continue;
    column->resno = static_cast<AttrNumber>(list_length(candidates->targetList) + 1);
    column->resjunk = true;
    candidates->targetList = lappend(candidates->targetList, column);
  }
  return candidates;
}

// The query for one candidate, which is entry `index` of its parent.
Query* locking_one(const Query* query, List* identity, int index) {
  Query* one = without_limit(query);
  one->sortClause = NIL;
  one->targetList = pg::outputs_of(one);
  AttrNumber number = 0;
  for (auto* column : pg::each<Var>(identity)) {
    Var* candidate = makeVar(index, ++number, column->vartype, column->vartypmod, column->varcollid, 1);
    one->jointree->quals = make_and_qual(
        one->jointree->quals, pg::same_value(pg::as_expr(pg::copy(column)), pg::as_expr(candidate)));
  }
  return one;
}

}  // namespace

bool lock_rows_late(Sizes& sizes, Query* query) {
  if (query->rowMarks == NIL || query->limitCount == nullptr || query->cteList != NIL ||
      query->limitOption == LIMIT_OPTION_WITH_TIES || query->hasTargetSRFs) {
    return false;
  }
  constexpr int kCandidates = 2;  // the locking query is entry 1
  List* identity = identity_of_rows(query);
  Query* one = identity != NIL ? locking_one(query, identity, kCandidates) : nullptr;
  const auto route = one ? route_of(one) : std::nullopt;
  if (!route || !route->single() || route->key.empty()) return false;

  Query* candidates = candidates_of(query, identity);
  place_on_coordinator(sizes, candidates);
  const Query whole = *query;
  pg::select_all_from(query, one, "locked")->lateral = true;
  pg::add_subquery(query, candidates, "candidates");
  query->jointree->fromlist = lcons(pg::reference_to(kCandidates), query->jointree->fromlist);
  query->limitCount = whole.limitCount;
  query->limitOffset = whole.limitOffset;
  query->hasSubLinks = whole.hasSubLinks;
  return true;
}

}  // namespace colocate::planner
