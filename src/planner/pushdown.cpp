#include "colocate/planner/pushdown.hpp"

#include "colocate/planner/early_grouping.hpp"
#include "colocate/planner/equality.hpp"
#include "colocate/planner/joins.hpp"
#include "colocate/planner/normalize.hpp"
#include "colocate/planner/row_locks.hpp"
#include "colocate/planner/shippable.hpp"
#include "colocate/planner/split.hpp"
#include "colocate/planner/subqueries.hpp"
#include "colocate/planner/unsupported.hpp"
#include "colocate/planner/writes.hpp"

namespace colocate::planner {
namespace {

pg::Vector<Query*> arms_of(const Query* query) {
  pg::Vector<Query*> arms;
  pg::for_each<RangeTblRef>(query->setOperations, [&](const RangeTblRef* arm) {
    arms.push_back(pg::entry_at(query, arm->rtindex)->subquery);
  });
  return arms;
}

// The keys that both loci have in the same output columns.
Locus shared_keys(const Locus& a, const Locus& b) {
  Locus shared{a.site, a.group};
  for (const Key& from_a : a.keys) {
    for (const Key& from_b : b.keys) {
      if (!colocation({a.site, a.group, {from_a}}, {b.site, b.group, {from_b}}, NIL)) continue;
      Key both{from_a.columns, {}, from_a.nullable || from_b.nullable};
      for (size_t i = 0; i < both.columns.size(); ++i) {
        both.members.push_back(list_intersection(from_a.members[i], from_b.members[i]));
      }
      shared.keys.push_back(std::move(both));
    }
  }
  return shared;
}

// An arm's locus in terms of the set operation's output, whose types and collations may differ.
Locus as_combined(const Query* query, const Query* arm, const Locus& locus) {
  Locus combined = locus.through_outputs(arm, 0);
  for (Key& key : combined.keys) {
    for (size_t i = 0; i < key.members.size(); ++i) {
      List* members = NIL;
      for (auto* member : pg::each<Expr>(key.members[i])) {
        const auto* var = pg::try_cast<Var>(member);
        Expr* output = var ? get_tle_by_resno(query->targetList, var->varattno)->expr : member;
        if (hashed_type(output, key.columns[i]) != InvalidOid &&
            keeps_hash(exprCollation(pg::as_node(output)), key.columns[i])) {
          members = lappend(members, output);
        }
      }
      key.members[i] = members;
    }
  }
  return combined;
}

Locus place_set_operation(Sizes& sizes, Query* query) {
  const pg::Vector<Query*> arms = arms_of(query);
  pg::Vector<Locus> loci;
  for (Query* arm : arms) loci.push_back(place_query(sizes, arm, Order::kept));
  const auto all_like_first = [&](const Locus& locus) {
    return locus.site == loci[0].site && locus.group == loci[0].group;
  };
  if (std::all_of(loci.begin(), loci.end(), all_like_first)) {
    Locus combined = as_combined(query, arms[0], loci[0]);
    for (size_t i = 0; i < arms.size(); ++i)
      combined = shared_keys(combined, as_combined(query, arms[i], loci[i]));
    const auto is_sure = [](const Key& key) { return !key.nullable; };
    if (!combined.on_nodes() || !compares_rows(query) || combined.one_node() ||
        std::any_of(combined.keys.begin(), combined.keys.end(), is_sure)) {
      return combined;
    }
  }
  for (size_t i = 0; i < arms.size(); ++i) {
    if (loci[i].on_nodes()) move_whole(arms[i], loci[i]);
  }
  return Locus::coordinator();
}

void place_ctes(Sizes& sizes, const Query* query) {
  for (auto* cte : pg::each<CommonTableExpr>(query->cteList)) {
    auto* body = pg::node_cast<Query>(cte->ctequery);
    sizes.note_cte(cte);
    if (cte->cterecursive) {
      place_ctes(sizes, body);
      for (Query* arm : arms_of(body)) place_on_coordinator(sizes, arm);
      continue;
    }
    // A write becomes a SELECT from its fragment, which PostgreSQL plans only if something refers to it.
    if (body->commandType != CMD_SELECT) ++cte->cterefcount;
    place_on_coordinator(sizes, body);
  }
}

Locus place_select(Sizes& sizes, Query* query, Order order) {
  Scope scope{query, sizes};
  Part from = query->setOperations
                  ? Part{pg::as_node(query->jointree), nullptr, place_set_operation(sizes, query)}
                  : place_joins(scope, pg::as_node(query->jointree));
  if (const auto grouped = group_early(scope, from)) {
    scope.grouped_early = *grouped;
    from = place_joins(scope, pg::as_node(query->jointree));
  }
  List* upper = upper_expressions(query);
  const auto subqueries = sublinks_of(upper);
  if (!is_aggregated(query) && query->setOperations == nullptr && is_shippable_around_sublinks(upper)) {
    move_outer_rows(scope, from, subqueries);
  }
  settle(scope, from, subqueries);
  if (query->setOperations == nullptr) query->jointree = from.jointree();

  if (from.locus.on_nodes()) return split_upper_part(scope, from, order);
  const bool copied = from.locus.site == Site::everywhere && query->cteList == NIL && is_shippable(upper) &&
                      is_repeatable(query);
  return copied ? Locus{} : Locus::coordinator();
}

}  // namespace

Locus place_query(Sizes& sizes, Query* query, Order order) {
  check_stack_depth();
  if (const auto route = route_of(query); route && route->single() && !route->key.empty()) {
    move_routed(query, route->group);
    return Locus::coordinator();
  }
  if (query->commandType == CMD_SELECT && lock_rows_late(sizes, query)) return Locus::coordinator();
  place_ctes(sizes, query);
  return query->commandType == CMD_SELECT ? place_select(sizes, query, order) : place_write(sizes, query);
}

void place_on_coordinator(Sizes& sizes, Query* query) {
  const Locus locus = place_query(sizes, query, Order::kept);
  if (locus.on_nodes()) move_whole(query, locus);
}

List* upper_expressions(Query* query) {
  List** groups = pg::grouping_expressions(query);
  return pg::list_of(pg::as_node(query->targetList), query->havingQual, pg::as_node(query->windowClause),
                     query->limitCount, query->limitOffset, pg::as_node(groups ? *groups : NIL));
}

}  // namespace colocate::planner
