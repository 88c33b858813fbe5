#include "colocate/planner/column_classes.hpp"

#include "colocate/planner/equality.hpp"
#include "colocate/planner/shippable.hpp"

namespace colocate::planner {

List* conditions_of(Query* query) {
  List* conjuncts = NIL;
  pg::walk(query->jointree, [&](Node* node, int depth) {
    if (depth > 0) return pg::Step::skip;
    if (const auto* list = pg::try_cast<FromExpr>(node)) {
      conjuncts = list_concat(conjuncts, pg::conjuncts_of(list->quals));
    } else if (const auto* join = pg::try_cast<JoinExpr>(node)) {
      conjuncts = list_concat(conjuncts, pg::conjuncts_of(join->quals));
    }
    return pg::Step::descend;
  });
  if (query->commandType == CMD_MERGE) {
    conjuncts = list_concat_unique_ptr(conjuncts, pg::conjuncts_of(*pg::merge_condition(query)));
  }
  for (auto* entry : pg::each<RangeTblEntry>(query->rtable)) {
    for (auto* policy : pg::each<Node>(entry->securityQuals)) {
      conjuncts = list_concat(conjuncts, pg::conjuncts_of(policy));
    }
  }
  return conjuncts;
}

void ColumnClasses::add_level(const Level* level) {
  check_stack_depth();
  for (auto* conjunct : pg::each<Node>(conditions_of(level->query))) add_equality(level, conjunct, nullptr);
  for (const Level* child : level->children) {
    for (auto* test :
         pg::each<Node>(pg::conjuncts_of(child->positive_in ? child->positive_in->testexpr : nullptr))) {
      add_equality(level, test, child);
    }
    add_level(child);
  }
}

// In the test of an IN sublink, the right side is an output of the subquery `tested`.
void ColumnClasses::add_equality(const Level* level, const Node* conjunct, const Level* tested) {
  const auto hashing = hashing_for(conjunct);
  if (!hashing) return;
  const auto [left, right] = *as_equality(conjunct, *hashing);
  pg::Vector<size_t> sides;
  resolve(level, left, *hashing, sides);
  const size_t on_left = sides.size();
  if (const auto* output = tested ? pg::try_cast<Param>(right) : nullptr) {
    resolve_output(tested, static_cast<AttrNumber>(output->paramid), *hashing, sides);
  } else if (tested == nullptr) {
    resolve(level, right, *hashing, sides);
  }
  if (on_left == 0 || on_left == sides.size()) return;
  for (const size_t member : sides) members_[class_of(member)].parent = class_of(sides[0]);
}

// Finds the table columns behind an expression: several, if it comes from a set operation.
void ColumnClasses::resolve(const Level* level, const Expr* expression, const catalog::KeyColumn& hashing,
                            pg::Vector<size_t>& found) {
  expression = strip_casts(expression);
  const auto* var = pg::try_cast<Var>(expression);
  if (const auto* merged = pg::try_cast<CoalesceExpr>(expression)) {
    // The column that FULL JOIN USING makes of two that it equates.
    pg::Vector<size_t> both;
    for (auto* side : pg::each<Expr>(merged->args)) {
      const size_t before = both.size();
      if (is_correlated(side)) resolve(level, side, hashing, both);
      if (both.size() == before) return;
    }
    found.insert(found.end(), both.begin(), both.end());
  } else if (var == nullptr) {
    if (!is_correlated(expression)) found.push_back(add({.value = expression}));
  } else if (hashed_type(expression, hashing) != InvalidOid && var->varattno > 0 &&
             (hashing.collation == InvalidOid || hashing.collation == var->varcollid)) {
    for (Index up = var->varlevelsup; up > 0; --up) level = level->parent;
    const size_t before = found.size();
    for (const Level* child : level->children) {
      if (child->index_in_parent == var->varno) resolve_output(child, var->varattno, hashing, found);
    }
    if (found.size() == before) found.push_back(add({level, var->varno, var->varattno}));
  }
}

void ColumnClasses::resolve_output(const Level* level, AttrNumber output, const catalog::KeyColumn& hashing,
                                   pg::Vector<size_t>& found) {
  if (level->query->setOperations == nullptr) {
    return resolve(level, get_tle_by_resno(level->query->targetList, output)->expr, hashing, found);
  }
  for (const Level* arm : level->children) {
    if (arm->index_in_parent != 0) resolve_output(arm, output, hashing, found);
  }
}

size_t ColumnClasses::add(const Member& member) {
  const auto known = std::find_if(members_.begin(), members_.end(), [&](const Member& other) {
    return other.level == member.level && other.index == member.index && other.attnum == member.attnum &&
           equal(other.value, member.value);
  });
  if (known != members_.end()) return known - members_.begin();
  members_.push_back(member);
  return members_.back().parent = members_.size() - 1;
}

size_t ColumnClasses::class_of(size_t member) const {
  while (members_[member].parent != member) member = members_[member].parent;
  return member;
}

std::optional<size_t> ColumnClasses::class_of(const Leaf& leaf, AttrNumber attnum) const {
  for (size_t i = 0; i < members_.size(); ++i) {
    const Member& member = members_[i];
    if (member.level == leaf.level && member.index == leaf.index && member.attnum == attnum)
      return class_of(i);
  }
  return std::nullopt;
}

bool ColumnClasses::equate_keys(const Leaf& a, const Leaf& b) const {
  return std::equal(a.placement.key.begin(), a.placement.key.end(), b.placement.key.begin(),
                    b.placement.key.end(),
                    [&](const catalog::KeyColumn& in_a, const catalog::KeyColumn& in_b) {
                      const auto of_a = class_of(a, in_a.attnum);
                      return of_a && of_a == class_of(b, in_b.attnum) && hash_alike(in_a, in_b);
                    });
}

bool ColumnClasses::colocated(const Leaf& a, const Leaf& b) const {
  return &a == &b || (a.placement.group == b.placement.group && equate_keys(a, b));
}

pg::Vector<std::pair<AttrNumber, AttrNumber>> ColumnClasses::equated(const Leaf& a, const Leaf& b) const {
  pg::Vector<std::pair<AttrNumber, AttrNumber>> pairs;
  for (size_t i = 0; i < members_.size(); ++i) {
    for (size_t j = 0; j < members_.size(); ++j) {
      if (members_[i].level == a.level && members_[i].index == a.index && members_[j].level == b.level &&
          members_[j].index == b.index && class_of(i) == class_of(j)) {
        pairs.emplace_back(members_[i].attnum, members_[j].attnum);
      }
    }
  }
  return pairs;
}

}  // namespace colocate::planner
