#include "colocate/planner/writes.hpp"

#include "colocate/executor/early_triggers.hpp"
#include "colocate/executor/trigger_order.hpp"
#include "colocate/executor/user_code.hpp"
#include "colocate/pg/boundary.hpp"
#include "colocate/pg/writing.hpp"
#include "colocate/planner/equality.hpp"
#include "colocate/planner/from_items.hpp"
#include "colocate/planner/insert_rows.hpp"
#include "colocate/planner/joins.hpp"
#include "colocate/planner/pushdown.hpp"
#include "colocate/planner/shippable.hpp"
#include "colocate/planner/subqueries.hpp"
#include "colocate/planner/unsupported.hpp"

namespace colocate::planner {
namespace {

// Settles sublinks that see rows which the statement makes, and that no query could look up beforehand.
void settle_at(const Scope& scope, const Locus& locus, const void* expressions) {
  Part place{nullptr, nullptr, locus};
  settle(scope, place, sublinks_of(expressions));
}

// Where a written row is, as far as its new values tell.
Locus locus_after(const Query* query) {
  Locus locus = Locus::of_leaf(query, query->resultRelation);
  for (const catalog::KeyColumn& column : placement_of(query, query->resultRelation).key) {
    if (query->commandType == CMD_MERGE ||
        bms_is_member(column.attnum - FirstLowInvalidHeapAttributeNumber, pg::updated_columns(query))) {
      locus.keys.clear();
    }
  }
  return locus;
}

Locus settle_written_rows(const Scope& scope) {
  const Query* query = scope.query;
  Locus written = locus_after(query);
  settle_at(scope, written,
            pg::list_of(pg::as_node(query->returningList), pg::as_node(query->withCheckOptions),
                        pg::as_node(query->onConflict)));
  return written;
}

void add_idle_limit(Query* query) {
  query->limitCount = pg::as_node(pg::bigint_constant(PG_INT64_MAX));
  query->limitOption = LIMIT_OPTION_COUNT;
}

bool is_already_at(const Locus& source, const Destination& destination) {
  Locus sure = source;
  std::erase_if(sure.keys, [](const Key& key) { return key.nullable && !key.columns.empty(); });
  Destination stripped = destination;
  for (size_t i = 0; i < stripped.key.size(); ++i) {
    Expr* bare = strip_casts(stripped.key[i]);
    if (hashed_type(bare, stripped.columns[i]) != InvalidOid) stripped.key[i] = bare;
  }
  return colocation(sure, stripped.locus(), NIL).has_value();
}

// Returns the column that RETURNING must be merged by, if any.
Var* place_insert(const Scope& scope) {
  Query* insert = scope.query;
  const Placement target = placement_of(insert, insert->resultRelation);
  List* serials = take_serials(scope, target);
  Query* source = separate_source(insert);
  const int index = list_length(insert->rtable);
  const Locus locus = place_query(scope.sizes, source, Order::kept);
  Part rows{pg::as_node(pg::reference_to(index)), bms_make_singleton(index),
            locus.through_outputs(source, index)};
  if (serials != NIL) add_serials(insert, index, serials);
  Var* position = nullptr;
  if (target.site == Site::nodes) {
    Destination destination{target.group, target.key};
    for (const catalog::KeyColumn& column : target.key) {
      destination.key.push_back(inserted_expression(insert, column.attnum));
    }
    if (!is_already_at(rows.locus, destination)) {
      if (!locus.on_nodes() && insert->returningList != NIL) {
        position = number_rows(insert, index);
      }
      mark_move(rows, destination)->strategy = executor::Strategy::route_rows;
    }
  } else {
    scope.gather(rows);
  }
  insert->jointree = rows.jointree();
  return position;
}

// A volatile function that makes an INSERT's rows sees those that came before, and so may their triggers.
// Rows that come straight from nodes have no order to keep.
bool depends_on_earlier_rows(const Scope& scope) {
  const Query* write = scope.query;
  if (write->commandType != CMD_INSERT || placement_of(write, write->resultRelation).site != Site::nodes ||
      (write->jointree->fromlist == NIL && !write->hasTargetSRFs)) {
    return false;
  }
  if (executor::trigger_order_of(write) &&
      !place_query(scope.sizes, separate_source(pg::copy(write)), Order::kept).on_nodes()) {
    return true;
  }
  List* source = pg::list_of(write->targetList);
  for (auto* entry : pg::each<RangeTblEntry>(write->rtable)) {
    source = lappend(lappend(source, entry->subquery), entry->values_lists);
  }
  return executor::calls_volatile_table_user(source);
}

// SELECT inserted.* FROM source, LATERAL (INSERT ... VALUES (source.*) RETURNING ...) inserted
Locus insert_row_by_row(const Scope& scope) {
  Query* query = scope.query;
  Query* source = separate_source(query);
  place_on_coordinator(scope.sizes, source);
  pg::drop_entry(query, list_length(query->rtable));
  query->jointree->fromlist = NIL;
  List* values = query->targetList;
  move_whole(query, settle_written_rows(scope))->per_row = true;

  pg::entry_at(query, 1)->lateral = true;
  const int index = pg::add_subquery(query, source, "rows");
  query->jointree->fromlist = lcons(pg::reference_to(index), query->jointree->fromlist);
  pg::for_each<Var>(values, [index](Var* value) {
    value->varnosyn = value->varno = index;
    value->varlevelsup = 1;
  });
  // The executor may ask a WITH query for more after its end, and only a Limit is sure to stay there.
  add_idle_limit(query);
  return Locus::coordinator();
}

// True for a source row that matches a row: on any node if the sublink is settled, and otherwise on this one.
Expr* has_match(Query* merge) {
  Query* matching = pg::empty_select();
  pg::copy_entries(matching, merge, bms_make_singleton(merge->resultRelation));
  matching->jointree =
      makeFromExpr(pg::list_of(pg::reference_to(merge->resultRelation)), *pg::merge_condition(merge));
  matching->hasSubLinks = true;
  matching = pg::copy(matching);
  deepen(matching);
  pg::for_each<Var>(matching, [merge](Var* var, int depth) {
    if (static_cast<int>(var->varlevelsup) == depth && var->varno != merge->resultRelation)
      ++var->varlevelsup;
  });
  return pg::as_expr(pg::make_sublink(EXISTS_SUBLINK, matching));
}

// Every node is to get every source row. One of them inserts the rows that none matches, and those then move
// to their owners like any row that is written on the wrong node. Returns the conditions that say so.
List* insert_on_one_node(Query* merge, GroupId group) {
  Const* node = makeConst(INT4OID, -1, InvalidOid, sizeof(int32),
                          Int32GetDatum(catalog::group(group).nodes[0]), false, true);
  FuncExpr* chosen = makeFuncExpr(pg::extension_function("runs_on"), BOOLOID, pg::list_of(node), InvalidOid,
                                  InvalidOid, COERCE_EXPLICIT_CALL);
  List* conditions = NIL;
  for (auto* action : pg::each<MergeAction>(pg::unmatched_source_actions(merge))) {
    Expr* unmatched = make_andclause(pg::list_of(pg::as_expr(chosen), make_notclause(has_match(merge))));
    Expr* inserts_here = make_orclause(pg::list_of(unmatched));
    action->qual = make_and_qual(pg::as_node(inserts_here), action->qual);
    conditions = lappend(conditions, inserts_here);
  }
  merge->hasSubLinks = true;
  return conditions;
}

void place_merge(const Scope& scope) {
  Query* merge = scope.query;
  List* conjuncts = pg::conjuncts_of(*pg::merge_condition(merge));
  Part target = place_entry(scope, merge->resultRelation, NIL);
  Part source = place_joins(scope, pg::nth<Node>(merge->jointree->fromlist, 0));
  JoinType type = pg::unmatched_source_actions(merge) != NIL ? JOIN_LEFT : JOIN_INNER;
  List* inserts_here = NIL;
  if (type == JOIN_LEFT && target.locus.on_nodes() &&
      !target.locus.keys[0].closed_under(conjuncts).within(source.entries)) {
    inserts_here = insert_on_one_node(merge, target.locus.group);
    if (source.locus.site != Site::everywhere) scope.move(source, std::nullopt);
    type = JOIN_INNER;
  }
  Locus pairs = bring_together(scope, source, target, type, conjuncts);
  const auto* joined = pg::try_cast<FromExpr>(source.tree);
  if (joined != nullptr && !is_move_mark(joined->quals)) mark_subquery(source);
  merge->jointree->fromlist = pg::list_of(source.tree);
  settle_at(scope, pairs, merge->mergeActionList);
  // A match that another transaction takes away leaves the source row unmatched on the match's node.
  for (auto* condition : pg::each<BoolExpr>(inserts_here))
    condition->args = lappend(condition->args, has_match(merge));
}

void place_update(const Scope& scope) {
  Part from = place_joins(scope, pg::as_node(scope.query->jointree));
  if (placement_of(scope.query, scope.query->resultRelation).site != Site::nodes) scope.gather(from);
  settle(scope, from, sublinks_of(scope.query->targetList));
  scope.query->jointree = from.jointree();
}

// Merges the nodes' RETURNING rows by the last column, and drops it.
void return_in_order(Query* select, Move* move) {
  auto* order = pg::make_node<SortGroupClause>();
  order->tleSortGroupRef = list_length(select->targetList);
  get_sort_group_operators(INT8OID, true, true, false, &order->sortop, &order->eqop, nullptr, nullptr);
  move->order = pg::list_of(order);
  select->targetList = list_delete_last(select->targetList);
}

}  // namespace

Locus place_write(Sizes& sizes, Query* query) {
  const Scope scope{query, sizes};
  const bool early = executor::needs_early_triggers(query);
  if (early) fire_triggers_early(query);
  if (depends_on_earlier_rows(scope) ||
      (early && executor::row_triggers_of(lappend_oid(NIL, pg::target_of(query))).before_use_tables))
    return insert_row_by_row(scope);
  Var* position = nullptr;
  if (query->commandType == CMD_INSERT) {
    position = place_insert(scope);
  } else if (query->commandType == CMD_MERGE) {
    place_merge(scope);
  } else {
    place_update(scope);
  }
  const Locus written = settle_written_rows(scope);
  if (!written.on_nodes()) return Locus::coordinator();

  if (position != nullptr) {
    // PostgreSQL drops an INSERT's extra column correctly only from a plan node that passes its input
    // through.
    add_idle_limit(query);
    const auto number = static_cast<AttrNumber>(list_length(query->returningList) + 1);
    query->returningList = lappend(
        query->returningList, makeTargetEntry(pg::as_expr(position), number, pstrdup("position"), false));
  }
  Move* move = move_whole(query, written);
  if (position != nullptr) return_in_order(query, move);
  return Locus::coordinator();
}

}  // namespace colocate::planner
