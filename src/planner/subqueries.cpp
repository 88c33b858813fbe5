#include "colocate/planner/subqueries.hpp"

#include "colocate/planner/equality.hpp"
#include "colocate/planner/pushdown.hpp"
#include "colocate/planner/shippable.hpp"

namespace colocate::planner {
namespace {

using Leaf = Restrictions::Leaf;

constexpr double kResultRowBytes = 32;  // a sublink's result has a column or two

// A subquery's leaves, and how they depend on the outer row.
class Ties {
 public:
  explicit Ties(const Subquery& subquery)
      : restrictions_(subquery.query, subquery.positive_in ? subquery.sublink : nullptr) {}

  // The outer expressions that the leaf's column equals.
  List* of(const Leaf& leaf, const catalog::KeyColumn& column) const {
    List* tied = NIL;
    for (const Choice& choice : restrictions_.choices(leaf, column)) {
      if (choice.size() != 1 || choice[0].is_array) continue;
      IncrementVarSublevelsUp(pg::as_node(choice[0].expression), -1, 1);
      tied = lappend(tied, choice[0].expression);
    }
    return tied;
  }

  // The leaf's key in terms of the outer row. A column that is not tied has no member.
  Key key_of(const Leaf& leaf) const {
    Key key{leaf.placement.key};
    for (const catalog::KeyColumn& column : key.columns) key.members.push_back(of(leaf, column));
    return key;
  }

  // The leaves whose rows are not where the subquery would run.
  pg::Vector<Leaf> strangers(const Locus& outer) const {
    pg::Vector<Leaf> found;
    for (const Leaf& leaf : restrictions_.leaves()) {
      const Site site = leaf.placement.site;
      if (site == Site::everywhere || move_of(leaf.entry()) ||
          (site == Site::coordinator && !outer.on_nodes())) {
        continue;
      }
      if (!colocation(outer, {site, leaf.placement.group, {key_of(leaf)}}, NIL)) found.push_back(leaf);
    }
    return found;
  }

  bool has_leaf_at(Site site) const {
    const auto& leaves = restrictions_.leaves();
    return std::any_of(leaves.begin(), leaves.end(),
                       [site](const Leaf& leaf) { return leaf.placement.site == site; });
  }

 private:
  Restrictions restrictions_;
};

bool is_detached(const Query* query) {
  return list_length(query->rtable) == 1 && move_of(pg::entry_at(query, 1)) != nullptr;
}

bool runs_once(const Subquery& subquery) { return subquery.sublink && !is_correlated(subquery.query); }

void keep_first_row(Query* query) {
  if (query->limitCount != nullptr || query->setOperations != nullptr || query->rowMarks != NIL) return;
  query->limitCount = pg::as_node(pg::bigint_constant(1));
  query->limitOption = LIMIT_OPTION_COUNT;
  if (!query->hasAggs && !query->hasWindowFuncs && !query->hasTargetSRFs && !query->groupClause &&
      !query->distinctClause && !query->sortClause) {
    query->targetList = NIL;
  }
}

// Runs an uncorrelated subquery on its own, and moves its result.
void detach(Sizes& sizes, const Subquery& subquery, const Locus& outer) {
  const SubLinkType type = subquery.sublink ? subquery.sublink->subLinkType : ARRAY_SUBLINK;
  if (type == EXISTS_SUBLINK) keep_first_row(subquery.query);
  const Locus locus = place_query(sizes, subquery.query, type == ARRAY_SUBLINK ? Order::kept : Order::free);
  const bool one_row = type != ANY_SUBLINK && type != ALL_SUBLINK && type != ARRAY_SUBLINK;
  const bool estimated = !one_row && locus.on_nodes() && outer.on_nodes();
  const double rows = estimated ? sizes.rows(subquery.query) : 1;
  Move* move = move_whole(subquery.query, locus);
  if (subquery.positive_in) place_by_tested_key(move, subquery.sublink, outer);
  if (estimated || one_row) {
    label_move(move, rows, rows * kResultRowBytes, outer.group);
  } else {
    move->strategy = executor::Strategy::lookup;
  }
}

// Detaches the queries inside a correlated one that depend on nothing around them and hold a stranger.
void detach_independent(Sizes& sizes, Query* query, std::span<const Leaf> strangers) {
  const auto holds_stranger = [&](const Query* inner) {
    return std::any_of(strangers.begin(), strangers.end(), [inner](const Leaf& leaf) {
      const Restrictions::Level* level = leaf.level;
      while (level != nullptr && level->query != inner) level = level->parent;
      return level != nullptr;
    });
  };
  const auto consider = [&](const Subquery& inner) {
    if (!holds_stranger(inner.query)) return;
    if (is_correlated(inner.query) || uses_outer_cte(inner.query)) {
      detach_independent(sizes, inner.query, strangers);
    } else {
      detach(sizes, inner, Locus{});
    }
  };
  pg::walk(query, [&](Node* node, int depth) {
    if (auto* sublink = pg::try_cast<SubLink>(node)) {
      consider({pg::node_cast<Query>(sublink->subselect), sublink, false});
    }
    const auto* entry = pg::try_cast<RangeTblEntry>(node);
    if (entry && entry->rtekind == RTE_SUBQUERY && !move_of(entry))
      consider({entry->subquery, nullptr, false});
    return depth > 0 ? pg::Step::skip : pg::Step::descend;
  });
}

catalog::KeyColumn at_column(catalog::KeyColumn hashing, const Var* column) {
  hashing.attnum = column->varattno;
  return hashing;
}

// Where the leaf's rows have to go to meet the outer rows that need them.
std::optional<Destination> destination_of(const Ties& ties, const Leaf& leaf, const Locus& outer) {
  for (const Key& key : outer.keys) {
    Destination destination{outer.group, key.columns};
    for (size_t i = 0; i < key.columns.size() && destination.key.size() == i; ++i) {
      for (auto* column : pg::each<Var>(pg::columns_used(leaf.level->query, leaf.index))) {
        if (destination.key.size() == i && hashed_type(pg::as_expr(column), key.columns[i]) != InvalidOid &&
            list_intersection(ties.of(leaf, at_column(key.columns[i], column)), key.members[i]) != NIL) {
          destination.key.push_back(pg::as_expr(column));
        }
      }
    }
    if (destination.key.size() == key.columns.size()) return destination;
  }
  return std::nullopt;
}

// An equality between a column of the leaf and the outer part.
std::optional<Match> match_of(const Ties& ties, const Leaf& leaf, const Part& outer) {
  for (auto* column : pg::each<Var>(pg::columns_used(leaf.level->query, leaf.index))) {
    const auto hashing = hashing_of(pg::as_expr(column));
    if (!hashing) continue;
    for (auto* tied : pg::each<Expr>(ties.of(leaf, at_column(*hashing, column)))) {
      if (is_correlated(tied) && bms_is_subset(pg::entries_used(tied), outer.entries) && is_shippable(tied)) {
        return Match{pg::as_expr(column), tied, *hashing};
      }
    }
  }
  return std::nullopt;
}

Part part_of(const Scope& scope, const Leaf& leaf) {
  Part part = filtered_leaf(leaf);
  settle(scope, part, sublinks_of(leaf.entry()->securityQuals));
  return part;
}

void bring_to(const Scope& outer_scope, const Part& outer, const Ties& ties, const Leaf& leaf,
              bool rechecked) {
  const Scope scope{leaf.level->query, outer_scope.sizes};
  const auto destination = destination_of(ties, leaf, outer.locus);
  auto match = match_of(ties, leaf, outer);
  if (match) match->rechecked = rechecked;
  Part part = part_of(scope, leaf);

  core::JoinProblem problem{
      .left = {.on_nodes = outer.locus.on_nodes(), .preserved = true, .fixed = true},
      .right = scope.describe(part, false),
      .nodes = node_count(outer.locus.on_nodes() ? outer.locus.group : part.locus.group),
      .forced = forced_strategy()};
  problem.left.placed_by_join_key = destination.has_value();
  if (match) problem.right.reduction = estimate_lookup(scope, part, outer_scope, outer, *match);
  const core::SidePlan plan = core::plan_join(problem).value().right;
  if (plan.reduced) add_lookup(scope, part, outer_scope, outer, *match);
  scope.move(part, plan.movement == core::Movement::repartition ? destination : std::nullopt, plan.bytes);
  replace_leaf(leaf, part);
}

bool becomes_join(const SubLink* sublink, const List* conjuncts) {
  const auto* query = pg::node_cast<Query>(sublink->subselect);
  if (sublink->subLinkType != EXISTS_SUBLINK || query->hasAggs || query->havingQual || query->limitOffset ||
      query->setOperations || query->cteList) {
    return false;
  }
  for (const auto* conjunct : pg::each<Node>(conjuncts)) {
    if (static_cast<const void*>(is_notclause(conjunct) ? pg::as_node(get_notclausearg(conjunct))
                                                        : conjunct) == sublink)
      return true;
  }
  return false;
}

bool is_routed_per_row(const Subquery& subquery) {
  const auto route = route_of(subquery.query);
  return route && route->single();
}

void settle_correlated(const Scope& scope, Part& outer, const Subquery& subquery) {
  if (!outer.locus.on_nodes() && is_routed_per_row(subquery)) return;
  detach_independent(scope.sizes, subquery.query, Ties(subquery).strangers(outer.locus));
  for (;;) {
    const Ties ties(subquery);
    const auto strangers = ties.strangers(outer.locus);
    if (strangers.empty()) return;
    bring_to(scope, outer, ties, strangers.front(), !subquery.is_join);
  }
}

}  // namespace

pg::Vector<Subquery> sublinks_of(const void* expression, List* conjuncts) {
  pg::Vector<Subquery> found;
  pg::for_each_sublink(expression, [&](SubLink* sublink) {
    found.push_back({pg::node_cast<Query>(sublink->subselect), sublink, is_positive_in(sublink, conjuncts),
                     becomes_join(sublink, conjuncts)});
  });
  return found;
}

bool run_in_place(std::span<const Subquery> subqueries, const Locus& outer) {
  return std::all_of(subqueries.begin(), subqueries.end(), [&](const Subquery& subquery) {
    return runs_once(subquery) ||
           (Ties(subquery).strangers(outer).empty() && (!outer.on_nodes() || is_shippable(subquery.query)));
  });
}

void move_outer_rows(const Scope& scope, Part& outer, std::span<const Subquery> subqueries) {
  if (scope.is_written(outer) || scope.is_locked(outer) || outer.ordered ||
      uses_temporary_values(scope.query, outer.entries))
    return;
  for (const Subquery& subquery : subqueries) {
    if (runs_once(subquery) || !is_shippable(subquery.query)) continue;
    const Ties ties(subquery);
    for (const Leaf& leaf : ties.strangers(outer.locus)) {
      if (leaf.placement.site != Site::nodes) continue;
      const Key key = ties.key_of(leaf);
      std::optional<Destination> destination;
      if (auto tied = key.within(outer.entries)) {
        destination = Destination{leaf.placement.group, key.columns, std::move(*tied)};
      } else if (const auto match = outer.locus.on_nodes() ? std::nullopt : match_of(ties, leaf, outer)) {
        destination = Destination{
            leaf.placement.group, {pg::make<catalog::KeyColumn>(match->hashing), 1}, {match->other}};
      }
      if (!destination) continue;
      const bool cheaper =
          !outer.locus.on_nodes() || forced_strategy() == core::JoinStrategy::repartition ||
          scope.sizes.bytes(scope.query, outer) < scope.sizes.bytes(leaf.level->query, filtered_leaf(leaf));
      if (cheaper) return scope.move(outer, destination);
    }
  }
}

void settle(const Scope& scope, Part& outer, std::span<const Subquery> subqueries) {
  check_stack_depth();
  for (const Subquery& subquery : subqueries) {
    if (is_detached(subquery.query)) continue;
    const Ties ties(subquery);
    if (runs_once(subquery)) {
      const bool tied = outer.locus.on_nodes() && ties.has_leaf_at(Site::nodes);
      const bool in_place = ties.strangers(outer.locus).empty() && !ties.has_leaf_at(Site::coordinator) &&
                            is_shippable(subquery.query) && (tied || is_repeatable(subquery.query));
      if (!in_place) detach(scope.sizes, subquery, outer.locus);
      continue;
    }
    if (outer.locus.site == Site::everywhere &&
        (ties.has_leaf_at(Site::coordinator) || ties.has_leaf_at(Site::nodes) ||
         !is_shippable(subquery.query) || !is_repeatable(subquery.query))) {
      outer.locus = Locus::coordinator();
    }
    settle_correlated(scope, outer, subquery);
  }
}

void move_leaf(Sizes& sizes, const Leaf& leaf) {
  Part part = part_of({leaf.level->query, sizes}, leaf);
  mark_move(part, std::nullopt);
  replace_leaf(leaf, part);
}

}  // namespace colocate::planner
