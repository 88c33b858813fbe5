#include "colocate/planner/insert_rows.hpp"

#include "colocate/executor/early_triggers.hpp"
#include "colocate/executor/row_owner.hpp"
#include "colocate/executor/session_functions.hpp"
#include "colocate/executor/user_code.hpp"
#include "colocate/pg/boundary.hpp"
#include "colocate/pg/writing.hpp"
#include "colocate/planner/pushdown.hpp"
#include "colocate/planner/shippable.hpp"

namespace colocate::planner {
namespace {

// Puts a query with a window over the entry's rows. Returns row_number() or count(*) of all rows, for it.
WindowFunc* add_window(RangeTblEntry* entry, Oid function) {
  Query* numbered = pg::empty_select();
  IncrementVarSublevelsUp(pg::as_node(entry->subquery), 1, 1);
  pg::select_all_from(numbered, entry->subquery, "rows");
  auto* window = pg::make_node<WindowClause>();
  window->frameOptions =
      FRAMEOPTION_NONDEFAULT | FRAMEOPTION_ROWS | FRAMEOPTION_START_UNBOUNDED_PRECEDING |
      (function == F_ROW_NUMBER ? FRAMEOPTION_END_CURRENT_ROW : FRAMEOPTION_END_UNBOUNDED_FOLLOWING);
  window->winref = 1;
  auto* number = pg::make_node<WindowFunc>();
  number->winfnoid = function;
  number->winstar = number->winagg = function != F_ROW_NUMBER;
  number->wintype = INT8OID;
  number->winref = window->winref;
  number->location = -1;
  numbered->windowClause = pg::list_of(window);
  numbered->hasWindowFuncs = true;
  entry->subquery = numbered;
  return number;
}

Var* add_column(Query* insert, int index, Expr* value, const char* name) {
  RangeTblEntry* entry = pg::entry_at(insert, index);
  const AttrNumber column = pg::add_output(entry->subquery, value, name);
  entry->eref->colnames = lappend(entry->eref->colnames, makeString(pstrdup(name)));
  return makeVarFromTargetEntry(index, get_tle_by_resno(entry->subquery->targetList, column));
}

// What the INSERT gives to a column before any trigger. A NULL must pass the checks of a domain too.
Node* given_value(const Query* insert, const FormData_pg_attribute* column) {
  if (const TargetEntry* given = get_tle_by_resno(insert->targetList, column->attnum))
    return pg::as_node(given->expr);
  if (column->attisdropped) return pg::as_node(makeNullConst(INT4OID, -1, InvalidOid));
  const Oid type = column->attgenerated ? column->atttypid : getBaseType(column->atttypid);
  Node* null = pg::as_node(makeNullConst(type, -1, column->attcollation));
  return coerce_to_domain(null, type, -1, column->atttypid, COERCION_IMPLICIT, COERCE_IMPLICIT_CAST, -1,
                          false);
}

}  // namespace

Query* separate_source(Query* insert) {
  Relids from = pg::entries_under(insert->jointree);
  Query* source = pg::empty_select();
  source->jointree = insert->jointree;
  source->hasSubLinks = insert->hasSubLinks;
  source->hasTargetSRFs = std::exchange(insert->hasTargetSRFs, false);
  pg::copy_entries(source, insert, from);
  pg::drop_entries(insert, from);
  const int index = list_length(insert->rtable) + 1;
  for (auto* column : pg::each<TargetEntry>(insert->targetList)) {
    const AttrNumber number = pg::add_output(source, column->expr, column->resname);
    column->expr = pg::as_expr(makeVarFromTargetEntry(index, get_tle_by_resno(source->targetList, number)));
  }
  deepen(source);
  insert->jointree =
      makeFromExpr(pg::list_of(pg::reference_to(pg::add_subquery(insert, source, "rows"))), nullptr);
  return source;
}

Var* number_rows(Query* insert, int index) {
  return add_column(insert, index, pg::as_expr(add_window(pg::entry_at(insert, index), F_ROW_NUMBER)),
                    "position");
}

// The rows must come from nodes, in no order. The key is needed to place a row, a function or trigger that
// runs meanwhile could ask for currval, and two serials would fall out of step.
List* take_serials(const Scope& scope, const Placement& target) {
  Query* insert = scope.query;
  const auto is_plain_serial = [&](const TargetEntry* column) {
    return executor::is_serial(column->expr) &&
           std::none_of(target.key.begin(), target.key.end(),
                        [&](const catalog::KeyColumn& key) { return key.attnum == column->resno; });
  };
  List* serials = NIL;
  List* others = NIL;
  for (auto* column : pg::each<TargetEntry>(insert->targetList)) {
    List*& kind = is_plain_serial(column) ? serials : others;
    kind = lappend(kind, column);
  }
  const Oid table = pg::target_of(insert);
  if (list_length(serials) != 1 || target.key.empty() || insert->jointree->fromlist == NIL ||
      has_many_values(insert) || executor::has_generated_key(catalog::table(table)) ||
      executor::calls_volatile_table_user(insert) ||
      executor::row_triggers_of(lappend_oid(NIL, table)).before_use_tables) {
    return NIL;
  }
  List* all = std::exchange(insert->targetList, others);
  if (place_query(scope.sizes, separate_source(pg::copy(insert)), Order::kept).on_nodes()) return serials;
  insert->targetList = all;
  return NIL;
}

// Each node counts its rows, so that it can draw their values in a few calls.
void add_serials(Query* insert, int index, List* serials) {
  const WindowFunc* rows = add_window(pg::entry_at(insert, index), F_COUNT_);
  for (auto* column : pg::each<TargetEntry>(serials)) {
    Expr* value = executor::draw_many_at_once(column->expr, pg::as_expr(rows));
    column->expr = pg::as_expr(add_column(insert, index, value, "serial"));
    insert->targetList = lappend(insert->targetList, column);
  }
  list_sort(insert->targetList, [](const ListCell* a, const ListCell* b) {
    return static_cast<TargetEntry*>(lfirst(a))->resno - static_cast<TargetEntry*>(lfirst(b))->resno;
  });
}

// INSERT ... SELECT (fired).* FROM (SELECT fire_early(table, ROW(...)) AS fired FROM ...) WHERE fired IS NOT
// NULL
void fire_triggers_early(Query* insert) {
  Relation table = table_open(pg::target_of(insert), NoLock);
  TupleDesc columns = RelationGetDescr(table);
  auto* given = pg::make_node<RowExpr>();
  given->row_typeid = columns->tdtypeid;
  given->location = -1;
  for (int i = 0; i < columns->natts; ++i)
    given->args = lappend(given->args, given_value(insert, TupleDescAttr(columns, i)));
  Const* relid =
      makeConst(OIDOID, -1, InvalidOid, sizeof(Oid), ObjectIdGetDatum(RelationGetRelid(table)), false, true);
  FuncExpr* call = makeFuncExpr(pg::extension_function("fire_early"), given->row_typeid,
                                pg::list_of(pg::as_node(relid), pg::as_node(given)), InvalidOid, InvalidOid,
                                COERCE_EXPLICIT_CALL);
  insert->targetList = pg::list_of(makeTargetEntry(pg::as_expr(call), 1, pstrdup("fired"), false));
  separate_source(insert);

  const Expr* fired = pg::nth<TargetEntry>(std::exchange(insert->targetList, NIL), 0)->expr;
  auto* kept = makeNode(NullTest);
  *kept = {kept->xpr, pg::copy(fired), IS_NOT_NULL, false, -1};
  insert->jointree->quals = pg::as_node(kept);
  for (int i = 0; i < columns->natts; ++i) {
    const auto* column = TupleDescAttr(columns, i);
    if (column->attisdropped || column->attgenerated) continue;
    auto* field = makeNode(FieldSelect);
    *field = {field->xpr,       pg::copy(fired),   column->attnum,
              column->atttypid, column->atttypmod, column->attcollation};
    insert->targetList = lappend(
        insert->targetList,
        makeTargetEntry(pg::as_expr(field), column->attnum, pstrdup(NameStr(column->attname)), false));
  }
  table_close(table, NoLock);
  executor::mark_fired_early(insert);
}

}  // namespace colocate::planner
