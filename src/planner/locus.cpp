#include "colocate/planner/locus.hpp"

#include "colocate/planner/equality.hpp"
#include "colocate/planner/shippable.hpp"

namespace colocate::planner {
namespace {

bool is_complete(const Key& key) {
  return std::find(key.members.begin(), key.members.end(), NIL) == key.members.end();
}

// The keys of `locus`, each column's members replaced by `change(key, column)`, that keep all their columns.
template <class Change>
Locus with_members(const Locus& locus, Change&& change) {
  Locus result{locus.site, locus.group};
  for (const Key& key : locus.keys) {
    Key changed = key;
    for (size_t column = 0; column < key.members.size(); ++column)
      changed.members[column] = change(key, column);
    if (is_complete(changed)) result.keys.push_back(std::move(changed));
  }
  return result;
}

List* values_among(List* members) {
  List* values = NIL;
  for (auto* member : pg::each<Expr>(members)) {
    if (!is_correlated(member)) values = lappend(values, member);
  }
  return values;
}

bool share_members(const Key& a, const Key& b) {
  if (!std::equal(a.columns.begin(), a.columns.end(), b.columns.begin(), b.columns.end(), hash_alike)) {
    return false;
  }
  for (size_t column = 0; column < a.members.size(); ++column) {
    if (list_intersection(a.members[column], b.members[column]) == NIL) return false;
  }
  return true;
}

}  // namespace

bool Key::has(size_t column, const void* expression) const {
  return list_member(members[column], expression) ||
         (hashed_type(strip_casts(expression), columns[column]) != InvalidOid &&
          list_member(members[column], strip_casts(expression)));
}

Key Key::closed_under(List* conjuncts) const {
  Key closed = *this;
  for (size_t column = 0; column < members.size(); ++column) {
    pg::Vector<Equality> equalities;
    for (auto* conjunct : pg::each<Node>(conjuncts)) {
      if (const auto equality = as_equality(conjunct, columns[column])) equalities.push_back(*equality);
    }
    List*& known = closed.members[column];
    known = list_copy(known);
    for (auto* member : pg::each<Expr>(known)) {
      for (const auto& [left, right] : equalities) {
        if (equal(member, left)) known = list_append_unique(known, right);
        if (equal(member, right)) known = list_append_unique(known, left);
      }
    }
  }
  return closed;
}

std::optional<pg::Vector<Expr*>> Key::within(Relids entries) const {
  pg::Vector<Expr*> found;
  for (size_t column = 0; column < members.size(); ++column) {
    Expr* best = nullptr;
    for (auto* member : pg::each<Expr>(members[column])) {
      Relids used = pg::entries_used(member);
      if (!bms_is_subset(used, entries) || hashed_type(member, columns[column]) == InvalidOid ||
          !is_shippable(member)) {
        continue;
      }
      if (best == nullptr || (!bms_is_empty(used) && !is_correlated(best))) best = member;
    }
    if (best == nullptr) return std::nullopt;
    found.push_back(best);
  }
  return found;
}

Locus Locus::of_leaf(const Query* query, int index) {
  const Placement placement = placement_of(query, index);
  Locus locus{placement.site, placement.group};
  if (!locus.on_nodes()) return locus;
  Key key{placement.key};
  for (const catalog::KeyColumn& column : placement.key) {
    Oid type = InvalidOid;
    int32 typmod = -1;
    Oid collation = InvalidOid;
    get_atttypetypmodcoll(pg::entry_at(query, index)->relid, column.attnum, &type, &typmod, &collation);
    key.members.push_back(pg::list_of(makeVar(index, column.attnum, type, typmod, collation, 0)));
  }
  locus.keys.push_back(std::move(key));
  return locus;
}

bool Locus::one_node() const {
  return on_nodes() &&
         std::any_of(keys.begin(), keys.end(), [](const Key& key) { return key.columns.empty(); });
}

Locus Locus::closed_under(List* conjuncts) const {
  Locus closed{site, group};
  for (const Key& key : keys) closed.keys.push_back(key.closed_under(conjuncts));
  return closed;
}

// Only a column is sure to be NULL in the added rows.
Locus Locus::nulled() const {
  Locus result = with_members(*this, [](const Key& key, size_t column) {
    List* columns = NIL;
    for (auto* member : pg::each<Expr>(key.members[column])) {
      if (pg::is<Var>(member)) columns = lappend(columns, member);
    }
    return columns;
  });
  for (Key& key : result.keys) key.nullable = true;
  return result;
}

bool Locus::keeps_together(List* clauses, List* target_list) const {
  const Locus grouped = with_members(*this, [&](const Key& key, size_t column) {
    List* fixed = values_among(key.members[column]);
    for (auto* clause : pg::each<SortGroupClause>(clauses)) {
      Node* expression = get_sortgroupclause_expr(clause, target_list);
      if (key.has(column, expression) &&
          keeps_hash(clause->eqop, exprCollation(expression), key.columns[column])) {
        fixed = lappend(fixed, expression);
      }
    }
    return fixed;
  });
  return one_node() ||
         std::any_of(grouped.keys.begin(), grouped.keys.end(), [](const Key& key) { return !key.nullable; });
}

Locus Locus::through_outputs(const Query* query, int index) const {
  return with_members(*this, [&](const Key& key, size_t column) {
    List* visible = values_among(key.members[column]);
    for (auto* output : pg::each<TargetEntry>(pg::outputs_of(query))) {
      if (key.has(column, output->expr) && hashed_type(output->expr, key.columns[column]) != InvalidOid) {
        visible = lappend(visible, makeVarFromTargetEntry(index, output));
      }
    }
    return visible;
  });
}

std::optional<std::pair<const Key*, const Key*>> colocation(const Locus& a, const Locus& b, List* conjuncts) {
  if (!a.on_nodes() || !b.on_nodes() || a.group != b.group) return std::nullopt;
  for (const Key& from_a : a.keys) {
    const Key closed = from_a.closed_under(conjuncts);
    for (const Key& from_b : b.keys) {
      if (share_members(closed, from_b)) return std::pair(&from_a, &from_b);
    }
  }
  return std::nullopt;
}

}  // namespace colocate::planner
