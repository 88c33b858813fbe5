#include "colocate/ddl/first_values.hpp"

#include "colocate/pg/utility.hpp"

extern "C" {
#include "catalog/heap.h"
}

namespace colocate::ddl {
namespace {

ColumnDef* added_column(const AlterTableStmt* statement, const char* name) {
  for (AlterTableCmd* change : pg::each<AlterTableCmd>(statement->cmds)) {
    auto* column = change->subtype == AT_AddColumn ? pg::node_cast<ColumnDef>(change->def) : nullptr;
    if (column && strcmp(column->colname, name) == 0) return column;
  }
  return nullptr;
}

bool sets_default(const AlterTableStmt* statement, const char* name) {
  for (const AlterTableCmd* change : pg::each<AlterTableCmd>(statement->cmds)) {
    if (change->subtype == AT_ColumnDefault && change->def && strcmp(change->name, name) == 0) return true;
  }
  return false;
}

Constraint* default_of(const ColumnDef* column) {
  for (Constraint* constraint : pg::each<Constraint>(column->constraints)) {
    if (constraint->contype == CONSTR_DEFAULT) return constraint;
  }
  return nullptr;
}

// Makes `value` the column's default, and returns the one it had.
Node* swap_default(ColumnDef* column, Node* value) {
  Constraint* constraint = default_of(column);
  if (constraint == nullptr) {
    constraint = pg::make_node<Constraint>();
    constraint->contype = CONSTR_DEFAULT;
    constraint->location = -1;
    column->constraints = lappend(column->constraints, constraint);
  }
  return std::exchange(constraint->raw_expr, value);
}

// Null unless the column is a serial one.
Node* next_serial(Oid relid, AttrNumber column) {
  for (Oid sequence : pg::each<Oid>(getOwnedSequences(relid))) {
    Oid table = InvalidOid;
    int32 owner = 0;
    if (!sequenceIsOwned(sequence, DEPENDENCY_AUTO, &table, &owner) || owner != column) continue;
    auto* next = pg::make_node<NextValueExpr>();
    next->seqid = sequence;
    next->typeId = get_atttype(relid, column);
    return pg::as_node(next);
  }
  return nullptr;
}

// colocate.added_value(position, NULL::type). A literal would not do: its text depends on settings, and a
// default may not hold a regrole.
Node* added_value_call(int position, Oid type) {
  auto* number = pg::make_node<A_Const>();
  number->val.ival = *makeInteger(position);
  number->location = -1;
  auto* null = pg::make_node<A_Const>();
  null->isnull = true;
  null->location = -1;
  auto* typed_null = makeNode(TypeCast);
  typed_null->arg = pg::as_node(null);
  typed_null->typeName = makeTypeNameFromOid(type, -1);
  typed_null->location = -1;
  return pg::as_node(
      makeFuncCall(pg::list_of(makeString(pstrdup("colocate")), makeString(pstrdup("added_value"))),
                   pg::list_of(number, typed_null), COERCE_EXPLICIT_CALL, -1));
}

}  // namespace

Node* first_default(const AlterTableStmt* statement, Relation table, AttrNumber column) {
  const auto* definition = TupleDescAttr(RelationGetDescr(table), column - 1);
  const char* name = NameStr(definition->attname);
  const ColumnDef* added = added_column(statement, name);
  if (added == nullptr || !sets_default(statement, name)) return build_column_default(table, column);
  if (const Constraint* own = default_of(added)) {
    return cookDefault(make_parsestate(nullptr), pg::copy(own->raw_expr), definition->atttypid,
                       definition->atttypmod, name, '\0');
  }
  Node* serial = next_serial(RelationGetRelid(table), column);
  return serial ? serial : get_typdefault(definition->atttypid);
}

FirstValue first_value(Relation table, AttrNumber column, Node* default_value) {
  const auto* definition = TupleDescAttr(RelationGetDescr(table), column - 1);
  NullableDatum value{};
  value.value = getmissingattr(RelationGetDescr(table), column, &value.isnull);
  if (value.isnull) {
    EState* state = CreateExecutorState();
    value.value = ExecEvalExpr(ExecPrepareExpr(pg::as_expr(default_value), state),
                               GetPerTupleExprContext(state), &value.isnull);
  }
  if (!value.isnull) value.value = datumCopy(value.value, definition->attbyval, definition->attlen);
  return {pstrdup(NameStr(definition->attname)), getBaseType(definition->atttypid), value};
}

AlterTableStmt* use_first_values(AlterTableStmt* statement, std::span<const FirstValue> values) {
  AlterTableStmt* restore = pg::shallow_copy(statement);
  restore->cmds = NIL;
  int position = 0;
  for (const FirstValue& first : values) {
    Node* stand_in = added_value_call(position++, first.type);
    ColumnDef* column = added_column(statement, first.column);
    if (column == nullptr) continue;
    auto* real_default = pg::make_node<AlterTableCmd>();
    real_default->subtype = AT_ColumnDefault;
    real_default->name = pstrdup(first.column);
    real_default->def = swap_default(column, stand_in);
    if (!sets_default(statement, first.column)) restore->cmds = lappend(restore->cmds, real_default);
  }
  return restore->cmds == NIL ? nullptr : restore;
}

}  // namespace colocate::ddl
