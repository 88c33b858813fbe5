#include "colocate/planner/cursor_rows.hpp"

#include "colocate/pg/boundary.hpp"

#include "colocate/planner/placement.hpp"
#include "colocate/planner/row_addresses.hpp"
#include "colocate/planner/split.hpp"

extern "C" {
#include "catalog/pg_collation.h"
#include "catalog/pg_operator.h"
#include "utils/portal.h"
}

namespace colocate::planner {
namespace {

// Longer than any name that a user can give a column.
constexpr std::string_view kKeyPrefix =
    "a hidden column that names the cursor's current row, for WHERE CURRENT OF: ";

char* key_name(Oid table, AttrNumber column) { return psprintf("%s%u.%d", kKeyPrefix.data(), table, column); }

Expr* oid_or_int(Oid type, Datum value) {
  return pg::as_expr(makeConst(type, -1, InvalidOid, 4, value, false, true));
}

Expr* cursor_name(const CurrentOfExpr* current) {
  if (current->cursor_name != nullptr) {
    return pg::as_expr(
        makeConst(REFCURSOROID, -1, InvalidOid, -1, CStringGetTextDatum(current->cursor_name), false, false));
  }
  return pg::as_expr(
      pg::parameter_like(makeNullConst(REFCURSOROID, -1, InvalidOid), PARAM_EXTERN, current->cursor_param));
}

Expr* system_column(int index, AttrNumber column, Oid type) {
  return pg::as_expr(makeVar(index, column, type, -1, InvalidOid, 0));
}

// As a regclass it travels by name.
Expr* table_of_row(int index) {
  return pg::as_expr(makeRelabelType(system_column(index, TableOidAttributeNumber, OIDOID), REGCLASSOID, -1,
                                     InvalidOid, COERCE_IMPLICIT_CAST));
}

AttrNumber column_of(Expr* value) {
  return pg::node_cast<Var>(strip_implicit_coercions(pg::as_node(value)))->varattno;
}

bool is_reference(const Query* query, int index) {
  return catalog::table(pg::entry_at(query, index)->relid).kind == catalog::TableKind::reference;
}

List* key_of(const Query* query, int index) {
  if (is_reference(query, index)) return pg::primary_key_of(query, index);
  List* columns = pg::columns_of(pg::entry_at(query, index), index);
  List* key = NIL;
  for (const catalog::KeyColumn& column : placement_of(query, index).key)
    key = lappend(key, list_nth(columns, column.attnum - 1));
  return key;
}

Expr* as_text(Expr* value) {
  auto* text = makeNode(CoerceViaIO);
  *text = {text->xpr, value, TEXTOID, C_COLLATION_OID, COERCE_EXPLICIT_CAST, -1};
  return pg::as_expr(text);
}

bool may_be_null(Oid relid, const Var* column) {
  Relation table = table_open(relid, NoLock);
  const bool nullable = !TupleDescAttr(RelationGetDescr(table), column->varattno - 1)->attnotnull;
  table_close(table, NoLock);
  return nullable;
}

[[noreturn]] void refuse_positioned(Oid table, const char* why, const char* fix) {
  ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("cannot use WHERE CURRENT OF for this write to table \"%s\"", get_rel_name(table)),
          errdetail("%s", why), errhint("%s", fix));
  pg_unreachable();
}

Node* key_condition(Query* write, const CurrentOfExpr* current) {
  const int index = write->resultRelation;
  const Oid table = pg::entry_at(write, index)->relid;
  const auto in_cursor = [&](Expr* column) {
    return pg::as_expr(
        makeFuncExpr(pg::extension_function("cursor_key"), exprType(pg::as_node(column)),
                     pg::list_of(cursor_name(current), oid_or_int(OIDOID, ObjectIdGetDatum(table)),
                                 oid_or_int(INT4OID, Int32GetDatum(column_of(column)))),
                     exprCollation(pg::as_node(column)), InvalidOid, COERCE_EXPLICIT_CALL));
  };
  List* conditions = NIL;
  for (auto* column : pg::each<Var>(key_of(write, index))) {
    if (bms_is_member(column->varattno - FirstLowInvalidHeapAttributeNumber, pg::updated_columns(write))) {
      refuse_positioned(table, "It changes the key by which the cursor finds its row again.",
                        "Name the row by its key.");
    }
    Node* same = pg::same_value(pg::as_expr(column), in_cursor(pg::as_expr(column)));
    if (may_be_null(table, column)) {
      same->type = T_DistinctExpr;
      same = pg::as_node(make_notclause(pg::as_expr(same)));
    }
    conditions = lappend(conditions, same);
  }
  if (is_reference(write, index)) {
    if (conditions != NIL) return pg::conjunction(conditions);
    refuse_positioned(table, "It is a reference table without a primary key, and the session is on a worker.",
                      "Add a primary key, or connect to the home node.");
  }

  Expr* address = system_column(index, SelfItemPointerAttributeNumber, TIDOID);
  FuncExpr* versions = makeFuncExpr(pg::extension_function("row_versions"), TIDARRAYOID,
                                    pg::list_of(in_cursor(table_of_row(index)), in_cursor(address)),
                                    InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
  auto* at_address = makeNode(ScalarArrayOpExpr);
  at_address->opno = TIDEqualOperator;
  at_address->opfuncid = F_TIDEQ;
  at_address->useOr = true;
  at_address->args = pg::list_of(address, pg::as_expr(versions));
  at_address->location = -1;
  conditions = lappend(conditions, at_address);
  return pg::conjunction(lappend(
      conditions, pg::same_value(as_text(table_of_row(index)), as_text(in_cursor(table_of_row(index))))));
}

}  // namespace

bool add_cursor_keys(Query* cursor) {
  Relids entries = pg::entries_under(cursor->jointree);
  if (is_aggregated(cursor) || cursor->distinctClause || cursor->hasWindowFuncs ||
      (cursor->rowMarks == NIL && bms_num_members(entries) != 1)) {
    return false;
  }
  List* outputs = pg::outputs_of(cursor);
  const int visible = list_length(outputs);
  for (int index = -1; (index = bms_next_member(entries, index)) >= 0;) {
    const bool locked = cursor->rowMarks == NIL || get_parse_rowmark(cursor, index) != nullptr;
    if (!locked || pg::entry_at(cursor, index)->rtekind != RTE_RELATION ||
        placement_of(cursor, index).site == Site::coordinator)
      continue;
    List* columns = key_of(cursor, index);
    if (!is_reference(cursor, index)) {
      columns = lappend(lappend(columns, table_of_row(index)),
                        system_column(index, SelfItemPointerAttributeNumber, TIDOID));
    }
    for (auto* column : pg::each<Expr>(columns)) {
      char* name = key_name(pg::entry_at(cursor, index)->relid, column_of(column));
      outputs = lappend(outputs, makeTargetEntry(column, 0, name, false));
    }
  }
  const bool added = list_length(outputs) > visible;
  cursor->targetList = list_concat(outputs, list_copy_tail(cursor->targetList, visible));
  AttrNumber number = 0;
  for (auto* column : pg::each<TargetEntry>(cursor->targetList)) column->resno = ++number;
  return added;
}

void hide_cursor_keys(Query* placed) {
  for (auto* column : pg::each<TargetEntry>(placed->targetList)) {
    if (column->resname && std::string_view(column->resname).starts_with(kKeyPrefix)) column->resjunk = true;
  }
}

bool is_positioned(const Query* query) {
  return query->resultRelation != 0 &&
         pg::any_of<CurrentOfExpr>(query->jointree->quals, [](const CurrentOfExpr*) { return true; });
}

void name_current_row(Query* write) {
  if (!is_positioned(write) || placement_of(write, write->resultRelation).site != Site::nodes) return;
  write->jointree->quals = pg::mutate(write->jointree->quals, [write](Node* node, int) {
    const auto* current = pg::try_cast<CurrentOfExpr>(node);
    return current ? key_condition(write, current) : nullptr;
  });
}

bool is_cursor_key(const Node* expression) {
  const auto* call = pg::try_cast<FuncExpr>(expression);
  return call != nullptr && call->funcid >= FirstNormalObjectId && call->location == -1 &&
         call->funcid == pg::extension_function("cursor_key");
}

NullableDatum cursor_key(const char* cursor, Oid table, AttrNumber column) {
  Portal portal = GetPortalByName(cursor);
  if (!PortalIsValid(portal)) {
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_CURSOR), errmsg("cursor \"%s\" does not exist", cursor));
  }
  PlanState* top = portal->queryDesc ? portal->queryDesc->planstate : nullptr;
  const TargetEntry* key = nullptr;
  for (auto* output : pg::each<TargetEntry>(top ? top->plan->targetlist : NIL)) {
    if (output->resname && strcmp(output->resname, key_name(table, column)) == 0) key = output;
  }
  if (key == nullptr) {
    ereport(
        ERROR, errcode(ERRCODE_INVALID_CURSOR_STATE),
        errmsg("cursor \"%s\" is not a simply updatable scan of table \"%s\"", cursor, get_rel_name(table)));
  }

  // Such a cursor is planned to scroll, so under any Limit is a node that keeps the row that it gave last.
  while (IsA(top, LimitState)) top = outerPlanState(top);
  if (portal->atStart || portal->atEnd) {
    ereport(ERROR, errcode(ERRCODE_INVALID_CURSOR_STATE),
            errmsg("cursor \"%s\" is not positioned on a row", cursor));
  }
  bool null = false;
  const Datum value = slot_getattr(top->ps_ResultTupleSlot, key->resno, &null);
  const FormData_pg_attribute* type =
      TupleDescAttr(top->ps_ResultTupleSlot->tts_tupleDescriptor, key->resno - 1);
  return {null ? 0 : datumCopy(value, type->attbyval, type->attlen), null};
}

Datum row_versions(Oid table, ItemPointerData address) {
  Relation relation = table_open(table, AccessShareLock);
  address = convert_address(address, catalog::this_node());
  std::array<ItemPointerData, 2> versions{address, address};
  std::array<Datum, 2> elements{};
  size_t count = 0;
  for (Snapshot snapshot : {GetActiveSnapshot(), SnapshotSelf}) {
    TableScanDesc scan = table_beginscan_tid(relation, snapshot);
    if (table_tuple_tid_valid(scan, &address)) table_tuple_get_latest_tid(scan, &versions[count]);
    versions[count] = convert_address(versions[count], catalog::this_node());
    elements[count] = PointerGetDatum(&versions[count]);
    ++count;
    table_endscan(scan);
  }
  table_close(relation, NoLock);
  return PointerGetDatum(construct_array(elements.data(), elements.size(), TIDOID, sizeof(ItemPointerData),
                                         false, TYPALIGN_SHORT));
}

}  // namespace colocate::planner
