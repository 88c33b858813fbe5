#include "colocate/planner/moves.hpp"

#include "colocate/pg/marks.hpp"
#include "colocate/planner/shippable.hpp"

namespace colocate::planner {
namespace {

// A mark is a FromExpr whose condition is a call at the location kMoveMark. The first argument is a constant
// that points at the Move, and the rest are the key. Being an expression, it survives copies and tree walks.

FuncExpr* mark_of(const Node* item) {
  const auto* list = pg::try_cast<FromExpr>(item);
  return list != nullptr && is_move_mark(list->quals) ? pg::node_cast<FuncExpr>(list->quals) : nullptr;
}

void wrap_in_mark(Part& part, Move* move, List* key) {
  Const* pointer = makeConst(INTERNALOID, -1, InvalidOid, sizeof(Datum), PointerGetDatum(move), false, true);
  FuncExpr* mark =
      makeFuncExpr(F_BOOLEQ, BOOLOID, lcons(pointer, key), InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
  mark->location = pg::kMoveMark;
  part.tree = pg::as_node(makeFromExpr(pg::list_of(part.tree), pg::as_node(mark)));
}

// Calls `visit(slot)` for the places in a join tree that hold an item, parents first, while it returns true.
template <class Visit>
void for_each_slot(Node** slot, Visit&& visit) {
  if (!visit(slot)) return;
  if (auto* list = pg::try_cast<FromExpr>(*slot)) {
    for (int i = 0; i < list_length(list->fromlist); ++i) {
      for_each_slot(pg::slot_at(list->fromlist, i), visit);
    }
  } else if (auto* join = pg::try_cast<JoinExpr>(*slot)) {
    for_each_slot(&join->larg, visit);
    for_each_slot(&join->rarg, visit);
  }
}

AttrNumber output_for(Query* subquery, const Expr* expression, const char* name) {
  if (const TargetEntry* known = tlist_member(const_cast<Expr*>(expression), subquery->targetList)) {
    return known->resno;
  }
  return pg::add_output(subquery, pg::copy(expression), name);
}

// Makes the subquery give the columns of `moved` that the rest of `query` uses, as entry `index`.
void redirect_columns(Query* query, Relids moved, Query* subquery, int index) {
  pg::for_each<Var>(query, [&](Var* var, int depth) {
    if (static_cast<int>(var->varlevelsup) != depth || !bms_is_member(var->varno, moved)) return;
    Var* column = pg::copy(var);
    column->varlevelsup = 0;
    Expr* output = pg::as_expr(column);
    if (var->varattno == TableOidAttributeNumber) {
      var->vartype = REGCLASSOID;  // so that it arrives as this node's OID
      output = pg::as_expr(makeRelabelType(output, REGCLASSOID, -1, InvalidOid, COERCE_IMPLICIT_CAST));
    }
    const char* name = get_rte_attribute_name(pg::entry_at(subquery, var->varno), var->varattno);
    var->varattno = var->varattnosyn = output_for(subquery, output, name);
    var->varnosyn = var->varno = index;
  });
}

// A name for the rows of `query` in EXPLAIN: that of its only table, if it has one.
const char* name_for(const Query* query) {
  int only = query->resultRelation;
  if (only == 0 && !bms_get_singleton_member(pg::entries_under(query->jointree), &only)) return "fragment";
  return pg::entry_at(query, only)->eref->aliasname;
}

void cut(Query* query, Node** slot) {
  const FuncExpr* mark = mark_of(*slot);
  Relids moved = pg::entries_under(*slot);
  Query* subquery = pg::empty_select();
  subquery->jointree->fromlist = pg::node_cast<FromExpr>(*slot)->fromlist;
  subquery->hasSubLinks = true;
  subquery->hasRowSecurity = query->hasRowSecurity;
  pg::copy_entries(subquery, query, moved);

  for (int i = -1; (i = bms_next_member(moved, i)) >= 0;) {
    pg::drop_entry(query, i);
    if (RowMarkClause* lock = get_parse_rowmark(query, i)) {
      subquery->rowMarks = lappend(subquery->rowMarks, lock);
      query->rowMarks = list_delete_ptr(query->rowMarks, lock);
    }
  }
  const int index = list_length(query->rtable) + 1;
  *slot = pg::as_node(pg::reference_to(index));
  redirect_columns(query, moved, subquery, index);

  auto* move = reinterpret_cast<Move*>(DatumGetPointer(pg::nth<Const>(mark->args, 0)->constvalue));
  if (move != nullptr) {
    move = pg::copy(move);
    for (int i = 0; i < move->key_width; ++i) {
      move->key[i].attnum = output_for(subquery, pg::nth<Expr>(mark->args, i + 1), "key");
    }
  }
  deepen(subquery);
  set_move(pg::entry_at(query, pg::add_subquery(query, subquery, name_for(subquery))), move);
}

void cut_level(Query* query) {
  for_each_slot(reinterpret_cast<Node**>(&query->jointree), [query](Node** slot) {
    if (mark_of(*slot) != nullptr) cut(query, slot);
    return true;
  });
}

bool has_outer_join(const Query* query) {
  return pg::any_of<JoinExpr>(query->jointree, [](const JoinExpr* join, int depth) {
    return depth == 0 && IS_OUTER_JOIN(join->jointype);
  });
}

}  // namespace

void Part::filter(Node* conjunct) {
  auto* list = pg::try_cast<FromExpr>(tree);
  if (list == nullptr || is_move_mark(list->quals)) {
    tree = pg::as_node(makeFromExpr(pg::list_of(tree), conjunct));
  } else {
    tree = pg::as_node(
        makeFromExpr(list->fromlist, pg::conjunction(lappend(pg::conjuncts_of(list->quals), conjunct))));
  }
}

FromExpr* Part::jointree() const {
  auto* list = pg::try_cast<FromExpr>(tree);
  return list != nullptr && !is_move_mark(list->quals) ? list : makeFromExpr(pg::list_of(tree), nullptr);
}

Locus Destination::locus() const {
  Key placed{columns};
  for (Expr* expression : key) placed.members.push_back(pg::list_of(expression));
  return {Site::nodes, group, {placed}};
}

Move* mark_move(Part& part, const std::optional<Destination>& destination) {
  Move* move = new_move(part.locus.site, part.locus.group);
  List* key = NIL;
  if (destination) {
    place_move(move, destination->group, destination->columns);
    for (const Expr* expression : destination->key) key = lappend(key, pg::copy(expression));
  }
  wrap_in_mark(part, move, key);
  part.locus = destination ? destination->locus() : Locus{};
  return move;
}

void mark_subquery(Part& part) { wrap_in_mark(part, nullptr, NIL); }

bool is_move_mark(const Node* condition) {
  const auto* call = pg::try_cast<FuncExpr>(condition);
  return call != nullptr && call->location == pg::kMoveMark;
}

void cut_moves(Query* query) {
  check_stack_depth();
  cut_level(query);
  pg::for_each_subquery(query, cut_moves);
}

void deepen(Query* query) {
  IncrementVarSublevelsUp(pg::as_node(query), 1, 1);
  pg::for_each<RangeTblEntry>(query, [](RangeTblEntry* entry, int depth) {
    if (entry->rtekind == RTE_CTE && static_cast<int>(entry->ctelevelsup) == depth) ++entry->ctelevelsup;
  });
}

Move* move_whole(Query* query, const Locus& locus) {
  if (!locus.on_nodes() || query->cteList == NIL) {
    Move* move = move_routed(query, locus.group);
    move->source = locus.site;
    return move;
  }
  // The WITH queries run here, and the nodes get their rows.
  Query* moved = pg::shallow_copy(query);
  moved->cteList = NIL;
  moved->hasModifyingCTE = moved->hasRecursive = false;
  deepen(moved);
  Move* move = new_move(locus.site, locus.group);
  set_move(pg::select_all_from(query, moved, name_for(moved)), move);
  return move;
}

Move* move_routed(Query* query, GroupId group) {
  Query* moved = pg::shallow_copy(query);
  query->cteList = NIL;
  query->hasRecursive = false;
  IncrementVarSublevelsUp(pg::as_node(moved), 1, 1);
  Move* move = new_move(Site::nodes, group);
  set_move(pg::select_all_from(query, moved, name_for(moved)), move);
  return move;
}

void place_move(Move* move, GroupId group, std::span<const catalog::KeyColumn> columns) {
  if (columns.size() > Move::kMaxKeyColumns) elog(ERROR, "too many key columns");
  move->placed = true;
  move->group = group;
  move->key_width = static_cast<int>(columns.size());
  std::copy(columns.begin(), columns.end(), move->key.begin());
  move->strategy = executor::Strategy::repartition;
}

Part filtered_leaf(const Restrictions::Leaf& leaf) {
  const Query* query = leaf.level->query;
  Part part{pg::as_node(pg::reference_to(leaf.index)), bms_make_singleton(leaf.index),
            Locus::of_leaf(query, leaf.index)};
  const auto is_foreign = [&](const Var* var) { return var->varlevelsup != 0 || var->varno != leaf.index; };
  for (auto* conjunct : pg::each<Node>(leaf.level->conjuncts[leaf.index])) {
    // Above an outer join, a condition that accepts NULLs would accept the rows that replace the dropped
    // ones.
    if (pg::any_of<Var>(conjunct, is_foreign) || checkExprHasSubLink(conjunct) ||
        contain_volatile_functions(conjunct) || !is_shippable(conjunct) ||
        (has_outer_join(query) && !bms_is_member(leaf.index, find_nonnullable_rels(conjunct)))) {
      continue;
    }
    part.filter(pg::copy(conjunct));
  }
  return part;
}

void replace_leaf(const Restrictions::Leaf& leaf, const Part& part) {
  Query* query = leaf.level->query;
  for_each_slot(reinterpret_cast<Node**>(&query->jointree), [&](Node** slot) {
    const auto* reference = pg::try_cast<RangeTblRef>(*slot);
    if (reference == nullptr || reference->rtindex != leaf.index) return true;
    *slot = part.tree;
    return false;
  });
  cut_level(query);
}

}  // namespace colocate::planner
