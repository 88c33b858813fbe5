#include "colocate/planner/cursor_rows.hpp"

#include "colocate/pg/boundary.hpp"

#include "colocate/planner/placement.hpp"
#include "colocate/planner/split.hpp"

extern "C" {
#include "utils/portal.h"
}

namespace colocate::planner {
namespace {

// Longer than any name that a user can give a column.
constexpr std::string_view kKeyPrefix =
    "a primary key column of the cursor's current row, for WHERE CURRENT OF: ";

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

Node* key_condition(Query* write, const CurrentOfExpr* current) {
  const Oid table = pg::entry_at(write, write->resultRelation)->relid;
  List* conditions = NIL;
  for (auto* column : pg::each<Var>(pg::primary_key_of(write, write->resultRelation))) {
    if (bms_is_member(column->varattno - FirstLowInvalidHeapAttributeNumber, pg::updated_columns(write))) {
      ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
              errmsg("WHERE CURRENT OF cannot change the primary key of table \"%s\"", get_rel_name(table)),
              errdetail("The cursor would not find its row again."), errhint("Name the row by its key."));
    }
    FuncExpr* value =
        makeFuncExpr(pg::extension_function("cursor_key"), column->vartype,
                     pg::list_of(cursor_name(current), oid_or_int(OIDOID, ObjectIdGetDatum(table)),
                                 oid_or_int(INT4OID, Int32GetDatum(column->varattno))),
                     column->varcollid, InvalidOid, COERCE_EXPLICIT_CALL);
    conditions = lappend(conditions, pg::same_value(pg::as_expr(column), pg::as_expr(value)));
  }
  if (conditions != NIL) return pg::conjunction(conditions);
  ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("WHERE CURRENT OF needs a primary key on table \"%s\"", get_rel_name(table)),
          errdetail("Its rows are on other nodes, where a cursor can find them again only by that key."),
          errhint("Add a primary key, or name the row by its values."));
  pg_unreachable();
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
    for (auto* column : pg::each<Var>(pg::primary_key_of(cursor, index))) {
      outputs = lappend(
          outputs, makeTargetEntry(pg::as_expr(column), 0,
                                   key_name(pg::entry_at(cursor, index)->relid, column->varattno), false));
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

Datum cursor_key(const char* cursor, Oid table, AttrNumber column) {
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
  bool null = portal->atStart || portal->atEnd;
  const Datum value = null ? 0 : slot_getattr(top->ps_ResultTupleSlot, key->resno, &null);
  const FormData_pg_attribute* type =
      TupleDescAttr(top->ps_ResultTupleSlot->tts_tupleDescriptor, key->resno - 1);
  if (null) {
    ereport(ERROR, errcode(ERRCODE_INVALID_CURSOR_STATE),
            errmsg("cursor \"%s\" is not positioned on a row", cursor));
  }
  return datumCopy(value, type->attbyval, type->attlen);
}

}  // namespace colocate::planner
