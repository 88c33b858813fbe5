#include "colocate/planner/joins.hpp"

#include "colocate/planner/equality.hpp"
#include "colocate/planner/from_items.hpp"
#include "colocate/planner/shippable.hpp"
#include "colocate/planner/subqueries.hpp"

namespace colocate::planner {
namespace {

// The locus of a join whose sides can run together as they are.
Locus common_locus(const Locus& left, const Locus& right) {
  if (left.site == Site::everywhere) return right;
  Locus both = left;
  if (right.on_nodes()) both.keys.insert(both.keys.end(), right.keys.begin(), right.keys.end());
  return both;
}

bool can_join_in_place(const Part& left, const Part& right, JoinType type, List* conjuncts) {
  if (!left.locus.on_nodes() && !right.locus.on_nodes()) return true;
  // Each node would report the unmatched rows of a copy that the join preserves.
  if (left.locus.site == Site::everywhere) return type == JOIN_INNER || right.locus.one_node();
  if (right.locus.site == Site::everywhere) return type != JOIN_FULL || left.locus.one_node();
  return colocation(left.locus, right.locus, conjuncts).has_value();
}

// Rows that hold values of a temporary type cannot leave the coordinator.
bool must_join_here(const Scope& scope, const Part& left, const Part& right) {
  const auto stays = [&](const Part& part) {
    return part.locus.site == Site::coordinator && uses_temporary_values(scope.query, part.entries);
  };
  return (stays(left) || stays(right)) && !scope.is_written(left) && !scope.is_written(right);
}

// An unmatched row has one side's key, and is on its owner.
void add_merged_key(const Query* query, Locus& joined, const Locus& left, const Locus& right,
                    List* conjuncts) {
  const auto keys = colocation(left, right, conjuncts);
  if (!keys || keys->first->nullable || keys->second->nullable) return;
  Key merged{keys->first->columns};
  for (size_t i = 0; i < merged.columns.size(); ++i) {
    const auto is_key = [i](const Key* key, const void* operand) {
      return pg::is<Var>(strip_casts(operand)) && key->has(i, operand);
    };
    List* members = NIL;
    pg::for_each<CoalesceExpr>(query, [&](CoalesceExpr* either, int depth) {
      if (depth == 0 && list_length(either->args) == 2 && is_key(keys->first, linitial(either->args)) &&
          is_key(keys->second, lsecond(either->args))) {
        members = list_append_unique(members, either);
      }
    });
    if (members == NIL) return;
    merged.members.push_back(members);
  }
  joined.keys.push_back(std::move(merged));
}

// Removes from `conjuncts`, and returns, those that can be applied to `entries` before a join.
List* take_filters(List** conjuncts, Relids entries) {
  List* taken = NIL;
  for (auto* conjunct : pg::each<Node>(*conjuncts)) {
    Relids used = pg::entries_used(conjunct);
    if (!bms_is_empty(used) && bms_is_subset(used, entries) && !contain_volatile_functions(conjunct)) {
      taken = lappend(taken, conjunct);
    }
  }
  *conjuncts = list_difference_ptr(*conjuncts, taken);
  return taken;
}

// From (a1 AND b1) OR (a2 AND b2), where the a's need only `entries`, follows a1 OR a2.
Node* implied_filter(const Node* conjunct, Relids entries) {
  if (!is_orclause(conjunct) || bms_is_subset(pg::entries_used(conjunct), entries) ||
      checkExprHasSubLink(pg::as_node(conjunct))) {
    return nullptr;
  }
  List* arms = NIL;
  for (auto* arm : pg::each<Node>(pg::node_cast<BoolExpr>(conjunct)->args)) {
    List* terms = pg::conjuncts_of(arm);
    List* own = take_filters(&terms, entries);
    if (own == NIL || !is_shippable(own)) return nullptr;
    arms = lappend(arms, pg::copy(pg::conjunction(own)));
  }
  return pg::as_node(make_orclause(arms));
}

Part place_outer_join(const Scope& scope, const JoinExpr* original, List* left_filters) {
  JoinExpr* join = pg::shallow_copy(original);
  List* conjuncts = pg::conjuncts_of(join->quals);
  Part left = place_joins(scope, join->larg, left_filters);
  Part result{pg::as_node(join), pg::entries_under(join)};
  if (join->jointype == JOIN_LEFT) result.preserved = pg::make<Part>(left);
  if (!bms_is_empty(lateral_dependencies(scope.query, join->rarg))) {
    if (!is_shippable(conjuncts) && !scope.is_written(left)) scope.gather(left);
    settle_dependent(scope, left, join->rarg);
    settle(scope, left, sublinks_of(conjuncts, conjuncts));
    result.locus = left.locus;
  } else {
    List* filters =
        join->jointype == JOIN_LEFT ? take_filters(&conjuncts, pg::entries_under(join->rarg)) : NIL;
    Part right = place_joins(scope, join->rarg, filters);
    const Locus pairs = bring_together(scope, left, right, join->jointype, conjuncts);
    join->rarg = right.tree;
    join->quals = pg::conjunction(conjuncts);
    result.locus = pairs;
    if (pairs.on_nodes()) {
      const Locus nulled = right.locus.nulled();
      result.locus.keys = join->jointype == JOIN_FULL ? left.locus.nulled().keys : left.locus.keys;
      result.locus.keys.insert(result.locus.keys.end(), nulled.keys.begin(), nulled.keys.end());
      if (join->jointype == JOIN_FULL)
        add_merged_key(scope.query, result.locus, left.locus, right.locus, conjuncts);
    }
  }
  join->larg = left.tree;
  return result;
}

// The inner joins of one FROM list. Colocated parts are joined first, as that moves nothing; then the pair
// that is cheapest to bring together, until one part is left.
class InnerJoins {
 public:
  InnerJoins(const Scope& scope, List* conjuncts) : scope_(scope), pending_(list_copy(conjuncts)) {}

  Part place(Node* item) {
    List* items = NIL;
    flatten(item, &items);
    all_ = list_copy(pending_);
    for (auto* conjunct : pg::each<Node>(pending_)) {
      if (items != NIL && is_gate(conjunct)) gates_ = lappend(gates_, conjunct);
    }
    for (auto* next : pg::each<Node>(items)) add(next);
    while (attach_dependent() || join_colocated() || join_copy(true) || join_cheapest(true) ||
           join_copy(false) || join_cheapest(false)) {
      CHECK_FOR_INTERRUPTS();
    }
    Part whole = parts_.empty() ? Part{pg::as_node(makeFromExpr(NIL, nullptr))} : parts_.front();
    apply_rest(whole);
    return whole;
  }

 private:
  // A condition on no row goes before each table's own, since `$1 <> ''` may be what makes `id = $1::int`
  // safe.
  static bool is_gate(Node* conjunct) {
    return !is_correlated(conjunct) && !checkExprHasSubLink(conjunct) &&
           !contain_volatile_functions(conjunct) && is_shippable(conjunct);
  }

  void flatten(Node* item, List** items) {
    const auto* join = pg::try_cast<JoinExpr>(item);
    if (const auto* list = pg::try_cast<FromExpr>(item)) {
      for (auto* child : pg::each<Node>(list->fromlist)) flatten(child, items);
      pending_ = list_concat(pending_, pg::conjuncts_of(list->quals));
    } else if (join != nullptr && join->jointype == JOIN_INNER) {
      flatten(join->larg, items);
      flatten(join->rarg, items);
      pending_ = list_concat(pending_, pg::conjuncts_of(join->quals));
    } else {
      *items = lappend(*items, item);
    }
  }

  void add(Node* item) {
    if (!bms_is_empty(lateral_dependencies(scope_.query, item))) {
      dependents_ = lappend(dependents_, item);
      return;
    }
    const auto* join = pg::try_cast<JoinExpr>(item);
    const bool filters_left = join != nullptr && join->jointype == JOIN_LEFT;
    parts_.push_back(
        join ? place_outer_join(
                   scope_, join,
                   filters_left
                       ? list_concat(pg::copy(gates_), take_filters(&pending_, pg::entries_under(join->larg)))
                       : NIL)
             : place_entry(scope_, pg::node_cast<RangeTblRef>(item)->rtindex, all_));
    for (auto* gate : pg::each<Node>(gates_)) {
      parts_.back().filter(pg::copy(gate));
      pending_ = list_delete_ptr(pending_, gate);
    }
    absorb(parts_.back());
    for (auto* conjunct : pg::each<Node>(pending_)) {
      if (Node* filter = implied_filter(conjunct, parts_.back().entries)) parts_.back().filter(filter);
    }
  }

  // Applies the pending conditions that need only this part and can run where it is.
  void absorb(Part& part) {
    part.locus = part.locus.closed_under(all_);
    for (auto* conjunct : pg::each<Node>(list_copy(pending_))) {
      Relids used = pg::entries_used(conjunct);
      const bool copied = part.locus.site == Site::everywhere;
      if (bms_is_empty(used) || !bms_is_subset(used, part.entries) ||
          (part.locus.site != Site::coordinator && !is_shippable_around_sublinks(conjunct)) ||
          (copied && contain_volatile_functions(conjunct))) {
        continue;
      }
      const auto subqueries = sublinks_of(conjunct, all_);
      if (!run_in_place(subqueries, part.locus)) continue;
      settle(scope_, part, subqueries);
      part.filter(conjunct);
      pending_ = list_delete_ptr(pending_, conjunct);
    }
  }

  void apply_rest(Part& whole) {
    const auto rank = [](const ListCell* a, const ListCell* b) {
      return static_cast<int>(is_shippable_around_sublinks(lfirst(b))) -
             static_cast<int>(is_shippable_around_sublinks(lfirst(a)));
    };
    list_sort(pending_, rank);
    for (auto* conjunct : pg::each<Node>(pending_)) {
      const bool runs_once = whole.locus.site == Site::everywhere && contain_volatile_functions(conjunct);
      const auto subqueries = sublinks_of(conjunct, all_);
      if (runs_once || !is_shippable_around_sublinks(conjunct)) {
        if (!scope_.is_written(whole)) scope_.gather(whole);
      } else {
        move_outer_rows(scope_, whole, subqueries);
      }
      settle(scope_, whole, subqueries);
      whole.filter(conjunct);
    }
  }

  bool connected(const Part& a, const Part& b) const {
    for (auto* conjunct : pg::each<Node>(pending_)) {
      Relids used = pg::entries_used(conjunct);
      if (bms_overlap(used, a.entries) && bms_overlap(used, b.entries) &&
          bms_is_subset(used, bms_union(a.entries, b.entries))) {
        return true;
      }
    }
    return false;
  }

  // Keys may be equal only through a third table. Saying so keeps the pair from being a cross join.
  void equate_keys(Part& joined, const Part& a, const Part& b) const {
    const auto keys = colocation(a.locus, b.locus, all_);
    const auto from_a = keys ? keys->first->within(a.entries) : std::nullopt;
    const auto from_b = keys ? keys->second->within(b.entries) : std::nullopt;
    for (size_t i = 0; from_a && from_b && i < from_a->size(); ++i) {
      if (!is_correlated((*from_a)[i]) || !is_correlated((*from_b)[i])) continue;
      if (Node* equality = make_equality((*from_a)[i], (*from_b)[i], keys->first->columns[i])) {
        joined.filter(equality);
      }
    }
  }

  void merge(size_t first, size_t second) {
    const Part& a = parts_[first];
    const Part& b = parts_[second];
    Part joined{pg::as_node(makeFromExpr(pg::list_of(a.tree, b.tree), nullptr)),
                bms_union(a.entries, b.entries), common_locus(a.locus, b.locus)};
    if (!connected(a, b)) equate_keys(joined, a, b);
    absorb(joined);
    parts_[std::min(first, second)] = std::move(joined);
    parts_.erase(parts_.begin() + static_cast<ptrdiff_t>(std::max(first, second)));
  }

  template <class Test>
  bool merge_first(Test&& test) {
    for (size_t i = 0; i < parts_.size(); ++i) {
      for (size_t j = 0; j < parts_.size(); ++j) {
        if (i == j || !test(parts_[i], parts_[j])) continue;
        merge(i, j);
        return true;
      }
    }
    return false;
  }

  bool attach_dependent() {
    for (auto* item : pg::each<Node>(dependents_)) {
      for (Part& part : parts_) {
        if (!bms_is_subset(lateral_dependencies(scope_.query, item), part.entries)) continue;
        settle_dependent(scope_, part, item);
        part.tree = pg::as_node(makeFromExpr(pg::list_of(part.tree, item), nullptr));
        part.entries = bms_union(part.entries, pg::entries_under(item));
        part.ordered = false;
        absorb(part);
        dependents_ = list_delete_ptr(dependents_, item);
        return true;
      }
    }
    return false;
  }

  bool join_colocated() {
    return merge_first([this](const Part& a, const Part& b) {
      if (a.locus.on_nodes()) return colocation(a.locus, b.locus, all_).has_value();
      return a.locus.site == Site::coordinator && b.locus.site == Site::coordinator && connected(a, b);
    });
  }

  // Joins a part that every node has. While other parts are still to move, only if it adds no rows to them.
  bool join_copy(bool cautiously) {
    const auto others = std::count_if(parts_.begin(), parts_.end(),
                                      [](const Part& part) { return part.locus.site != Site::everywhere; });
    return merge_first([&](const Part& a, const Part& copy) {
      if (copy.locus.site != Site::everywhere) return false;
      if (others <= 1) return true;
      return a.locus.site != Site::everywhere && connected(a, copy) &&
             (!cautiously || matches_one_row(scope_.query, copy, a.entries, pending_));
    });
  }

  bool join_cheapest(bool only_connected) {
    List* trees = NIL;
    for (const Part& part : parts_) trees = lappend(trees, part.tree);
    std::optional<Exchange> best;
    std::pair<size_t, size_t> pair;
    for (size_t i = 0; i < parts_.size(); ++i) {
      for (size_t j = i + 1; j < parts_.size(); ++j) {
        const Part& a = parts_[i];
        const Part& b = parts_[j];
        if (only_connected && !connected(a, b)) continue;
        if (can_join_in_place(a, b, JOIN_INNER, all_)) {
          if (only_connected) continue;
          merge(i, j);
          return true;
        }
        if (must_join_here(scope_, a, b)) {
          scope_.gather(parts_[i]);
          scope_.gather(parts_[j]);
          merge(i, j);
          return true;
        }
        scope_.sizes.prefetch(scope_.query, trees);
        const Exchange exchange(scope_, a, b, JOIN_INNER, all_);
        if (!exchange.possible() || (best && best->cost() <= exchange.cost())) continue;
        best.emplace(exchange);
        pair = {i, j};
      }
    }
    if (!best) return false;
    best->apply(parts_[pair.first], parts_[pair.second]);
    merge(pair.first, pair.second);
    return true;
  }

  const Scope& scope_;
  List* pending_;
  List* all_ = NIL;
  List* dependents_ = NIL;
  List* gates_ = NIL;
  pg::Vector<Part> parts_;
};

}  // namespace

Part place_joins(const Scope& scope, Node* item, List* conjuncts) {
  check_stack_depth();
  return InnerJoins(scope, conjuncts).place(item);
}

Locus bring_together(const Scope& scope, Part& left, Part& right, JoinType type, List* conjuncts) {
  const bool needs_coordinator =
      !is_shippable_around_sublinks(conjuncts) && !scope.is_written(left) && !scope.is_written(right);
  if (needs_coordinator || must_join_here(scope, left, right)) {
    scope.gather(left);
    scope.gather(right);
  } else if (!can_join_in_place(left, right, type, conjuncts)) {
    const Exchange exchange(scope, left, right, type, conjuncts);
    if (!exchange.possible()) elog(ERROR, "no way to bring the sides of a join together");
    exchange.apply(left, right);
  }
  Part pairs{pg::as_node(makeFromExpr(pg::list_of(left.tree, right.tree), nullptr)), nullptr,
             common_locus(left.locus, right.locus)};
  if (pairs.locus.site == Site::everywhere && contain_volatile_functions(pg::as_node(conjuncts))) {
    pairs.locus = Locus::coordinator();
  }
  settle(scope, pairs, sublinks_of(conjuncts, conjuncts));
  return pairs.locus;
}

}  // namespace colocate::planner
