#include "colocate/planner/exchange.hpp"

#include "colocate/planner/equality.hpp"
#include "colocate/planner/settings.hpp"
#include "colocate/planner/shippable.hpp"

namespace colocate::planner {
namespace {

using core::Movement;

constexpr double kKeyOverhead = 16;  // a tuple's header

// A lookup repeats the other side, so in a chain of them the query doubles at each step.
constexpr int kMaxRepeatedTables = 8;

// The smallest piece of the part that has all its values of the expression.
const Part& source_of(const Part& part, const Expr* expression) {
  const bool narrows = part.preserved && bms_is_subset(pg::entries_used(expression), part.preserved->entries);
  return narrows ? source_of(*part.preserved, expression) : part;
}

// SELECT `expression` FROM a copy of the part, if running it once more gives the same rows.
Query* values_query(const Scope& scope, const Part& part, const Expr* expression) {
  Query* values = pg::empty_select();
  pg::copy_entries(values, scope.query, part.entries);
  values->jointree->fromlist = pg::list_of(part.tree);
  values->hasSubLinks = true;
  pg::add_output(values, expression);
  int tables = 0;
  const bool unfit = pg::walk(values, [&tables](Node* node, int) {
    const auto* entry = pg::try_cast<RangeTblEntry>(node);
    const auto* level = pg::try_cast<Query>(node);
    const auto* call = pg::try_cast<FuncExpr>(node);
    const bool differs = (entry && (entry->rtekind == RTE_CTE || entry->tablesample)) ||
                         (level && (level->limitCount || level->limitOffset || level->hasDistinctOn ||
                                    level->hasWindowFuncs || level->rowMarks)) ||
                         (call && func_volatile(call->funcid) == PROVOLATILE_VOLATILE);
    if (entry != nullptr && entry->rtekind == RTE_RELATION) ++tables;
    return differs || tables > kMaxRepeatedTables ? pg::Step::stop : pg::Step::descend;
  });
  return unfit || is_correlated(values) ? nullptr : values;
}

// The locks that the statement will take on the rows that `expression` uses.
List* locks_under(const Query* query, const Expr* expression) {
  Relids used = pg::entries_used(expression);
  List* locks = NIL;
  for (auto* lock : pg::each<RowMarkClause>(query->rowMarks)) {
    if (bms_is_member(static_cast<int>(lock->rti), used)) locks = lappend(locks, pg::copy(lock));
  }
  if (bms_is_member(query->resultRelation, used)) {
    auto* lock = pg::make_node<RowMarkClause>();
    lock->rti = query->resultRelation;
    lock->strength = LCS_FORNOKEYUPDATE;
    locks = lappend(locks, lock);
  }
  return locks;
}

// values UNION ALL (values FOR UPDATE): the snapshot's, and those of the rows' newest versions.
Query* with_newest(Query* values, List* locks) {
  Query* newest = pg::copy(values);
  newest->rowMarks = locks;
  newest->hasForUpdate = true;
  Query* locking = pg::empty_select();
  pg::select_all_from(locking, newest, "newest");
  return pg::union_all(values, locking);
}

double key_bytes(const Expr* key, double count) {
  return count * (kKeyOverhead + get_typavgwidth(exprType(pg::as_node(key)), exprTypmod(pg::as_node(key))));
}

Node* lookup_test(const Match& match) {
  return make_equality(match.own, pg::as_expr(pg::parameter_like(match.other, PARAM_SUBLINK, 1)),
                       match.hashing);
}

// Where `mover` has to go to meet the rows of `stayer`.
std::optional<Destination> destination_for(const Part& mover, const Part& stayer, List* conjuncts) {
  for (const Key& key : stayer.locus.keys) {
    if (auto own = key.closed_under(conjuncts).within(mover.entries)) {
      return Destination{stayer.locus.group, key.columns, std::move(*own)};
    }
  }
  return std::nullopt;
}

// The equality between the two parts that has the most values, and so spreads and selects best.
std::optional<Match> best_match(const Scope& scope, const Part& left, const Part& right, List* conjuncts) {
  std::optional<Match> best;
  double most_values = 0;
  for (auto* conjunct : pg::each<Node>(conjuncts)) {
    const auto hashing = hashing_for(conjunct);
    if (!hashing || !is_shippable(conjunct)) continue;
    auto [own, other] = *as_equality(conjunct, *hashing);
    if (!bms_overlap(pg::entries_used(own), left.entries)) std::swap(own, other);
    if (!is_correlated(own) || !is_correlated(other) || !bms_is_subset(pg::entries_used(own), left.entries) ||
        !bms_is_subset(pg::entries_used(other), right.entries)) {
      continue;
    }
    const double values =
        std::max(scope.sizes.distinct(scope.query, own, scope.sizes.rows(scope.query, left.tree)),
                 scope.sizes.distinct(scope.query, other, scope.sizes.rows(scope.query, right.tree)));
    if (values > most_values) best = Match{own, other, *hashing};
    most_values = std::max(most_values, values);
  }
  return best;
}

// A NULL matches nothing, and a mass of them would all go to one node.
void drop_null_keys(Part& part, const Destination& destination) {
  for (const Expr* key : destination.key) {
    auto* test = pg::make_node<NullTest>();
    test->arg = pg::copy(key);
    test->nulltesttype = IS_NOT_NULL;
    test->location = -1;
    if (is_correlated(key)) part.filter(pg::as_node(test));
  }
}

}  // namespace

bool Scope::is_locked(const Part& part) const {
  for (auto* lock : pg::each<RowMarkClause>(query->rowMarks)) {
    if (bms_is_member(static_cast<int>(lock->rti), part.entries)) return true;
  }
  return false;
}

core::JoinSide Scope::describe(const Part& part, bool keeps_unmatched) const {
  return {.bytes = sizes.bytes(query, part),
          .on_nodes = part.locus.on_nodes(),
          .everywhere = part.locus.site == Site::everywhere,
          .preserved = keeps_unmatched,
          .fixed = is_written(part),
          .locked = is_locked(part)};
}

void Scope::move(Part& part, const std::optional<Destination>& destination,
                 std::optional<double> bytes) const {
  const double whole = sizes.bytes(query, part);
  const double rows = sizes.rows(query, part.tree) * bytes.value_or(whole) / whole;
  const GroupId group = destination && !part.locus.on_nodes() ? destination->group : part.locus.group;
  label_move(mark_move(part, destination), rows, bytes.value_or(whole), group);
}

void Scope::gather(Part& part) const {
  if (part.locus.on_nodes()) mark_move(part, std::nullopt);
  part.locus = Locus::coordinator();
}

std::optional<core::JoinSide::Reduction> estimate_lookup(const Scope& scope, const Part& part,
                                                         const Scope& other_scope, const Part& whole_other,
                                                         const Match& match) {
  const Part& other = source_of(whole_other, match.other);
  // The lookup would lock all the rows, and not just the first.
  if (match.rechecked && other_scope.query->limitCount && locks_under(other_scope.query, match.other) != NIL)
    return std::nullopt;
  if (!values_query(other_scope, other, match.other) || !lookup_test(match)) return std::nullopt;
  const double other_rows = other_scope.sizes.rows(other_scope.query, other.tree);
  const double wanted = other_scope.sizes.distinct(other_scope.query, match.other, other_rows);
  const double present =
      scope.sizes.distinct(scope.query, match.own, scope.sizes.rows(scope.query, part.tree));
  return core::JoinSide::Reduction{scope.sizes.bytes(scope.query, part) * std::min(1.0, wanted / present),
                                   key_bytes(match.other, other_rows)};
}

void add_lookup(const Scope& scope, Part& part, const Scope& other_scope, const Part& whole_other,
                const Match& match) {
  const Part& other = source_of(whole_other, match.other);
  Query* values = pg::copy(values_query(other_scope, other, match.other));
  if (List* locks = match.rechecked ? locks_under(other_scope.query, match.other) : NIL)
    values = with_newest(values, locks);
  Move* move = move_whole(values, other.locus);
  auto* in = pg::node_cast<SubLink>(pg::make_sublink(ANY_SUBLINK, values, lookup_test(match)));
  place_by_tested_key(move, in, part.locus);
  const double rows = other_scope.sizes.rows(other_scope.query, other.tree);
  label_move(move, rows, key_bytes(match.other, rows), part.locus.group);
  part.filter(pg::as_node(in));
  scope.query->hasSubLinks = true;
}

void place_by_tested_key(Move* move, const SubLink* in, const Locus& outer) {
  for (const Key& key : outer.keys) {
    pg::Vector<catalog::KeyColumn> columns;
    for (size_t i = 0; i < key.columns.size(); ++i) {
      for (auto* test : pg::each<Node>(pg::conjuncts_of(in->testexpr))) {
        const auto equality = as_equality(test, key.columns[i]);
        const auto* output = equality ? pg::try_cast<Param>(equality->right) : nullptr;
        if (columns.size() > i || output == nullptr || output->paramkind != PARAM_SUBLINK ||
            !key.has(i, equality->left) || hashed_type(equality->right, key.columns[i]) == InvalidOid) {
          continue;
        }
        columns.push_back(key.columns[i]);
        columns.back().attnum = static_cast<AttrNumber>(output->paramid);
      }
      if (columns.size() <= i) break;
    }
    if (columns.size() == key.columns.size()) return place_move(move, outer.group, columns);
  }
}

void label_move(Move* move, double rows, double bytes, GroupId group) {
  move->rows = rows;
  move->bytes = bytes;
  const core::JoinStrategy forced = forced_strategy();
  if (forced == core::JoinStrategy::lookup ||
      (forced == core::JoinStrategy::automatic && core::is_lookup(bytes, node_count(group)))) {
    move->strategy = executor::Strategy::lookup;
  }
}

core::JoinStrategy forced_strategy() { return static_cast<core::JoinStrategy>(forced_join_strategy); }

int node_count(GroupId group) { return static_cast<int>(catalog::group(group).nodes.size()); }

Exchange::Exchange(const Scope& scope, const Part& left, const Part& right, JoinType type, List* conjuncts)
    : scope_(scope) {
  scope.sizes.prefetch(scope.query, pg::list_of(left.tree, right.tree));
  const auto nodes_of = [](const Part& part) {
    return part.locus.on_nodes() ? node_count(part.locus.group) : 0;
  };
  group_ = nodes_of(left) >= nodes_of(right) ? left.locus.group : right.locus.group;

  core::JoinProblem problem{.left = scope.describe(left, type == JOIN_LEFT || type == JOIN_FULL),
                            .right = scope.describe(right, type == JOIN_FULL),
                            .nodes = node_count(group_),

                            .forced = forced_strategy()};
  left_.to_other = destination_for(left, right, conjuncts);
  right_.to_other = destination_for(right, left, conjuncts);
  problem.left.placed_by_join_key = right_.to_other.has_value();
  problem.right.placed_by_join_key = left_.to_other.has_value();
  if (const auto match = best_match(scope, left, right, conjuncts)) {
    left_.match = match;
    right_.match = Match{match->other, match->own, match->hashing};
    problem.hashable = true;
    problem.left.reduction = estimate_lookup(scope, left, scope, right, *left_.match);
    problem.right.reduction = estimate_lookup(scope, right, scope, left, *right_.match);
  }
  left_.preserved = problem.left.preserved;
  right_.preserved = problem.right.preserved;
  plan_ = core::plan_join(problem);
}

void Exchange::apply_to(Part& part, const Part& other, const Side& side, const core::SidePlan& plan,
                        bool both) const {
  if (plan.movement == Movement::stay) return;
  if (plan.reduced) add_lookup(scope_, part, scope_, other, *side.match);
  std::optional<Destination> destination;
  if (plan.movement == Movement::repartition) {
    destination =
        both ? Destination{group_, {pg::make<catalog::KeyColumn>(side.match->hashing), 1}, {side.match->own}}
             : side.to_other;
    if (!side.preserved) drop_null_keys(part, *destination);
  }
  scope_.move(part, destination, plan.bytes);
  if (plan.movement == Movement::gather) part.locus = Locus::coordinator();
}

void Exchange::apply(Part& left, Part& right) const {
  const bool both = plan_->left.movement == plan_->right.movement;
  const Part unmoved_left = left;
  apply_to(left, right, left_, plan_->left, both);
  // Two lookups of each other would each have to run first.
  core::SidePlan right_plan = plan_->right;
  right_plan.reduced = right_plan.reduced && !plan_->left.reduced;
  apply_to(right, unmoved_left, right_, right_plan, both);
}

}  // namespace colocate::planner
