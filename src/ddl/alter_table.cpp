#include "colocate/ddl/alter_table.hpp"

#include "colocate/ddl/key_rules.hpp"
#include "colocate/ddl/relocation_hooks.hpp"
#include "colocate/ddl/table_rows.hpp"
#include "colocate/pg/names.hpp"
#include "colocate/pg/scan.hpp"

extern "C" {
#include "commands/tablecmds.h"
#include "parser/parse_utilcmd.h"
}

namespace colocate::ddl {
namespace {

using catalog::TableKind;

// Gives a table the placement of the parent that it is about to get.
void adopt(const RangeVar* parent_name, const RangeVar* child_name) {
  const Oid parent = RangeVarGetRelidExtended(parent_name, ShareUpdateExclusiveLock, 0,
                                              RangeVarCallbackOwnsRelation, nullptr);
  const Oid child =
      RangeVarGetRelidExtended(child_name, AccessExclusiveLock, 0, RangeVarCallbackOwnsRelation, nullptr);
  const char child_kind = get_rel_relkind(child);
  // What PostgreSQL refuses anyway is left to it.
  if ((child_kind != RELKIND_RELATION && child_kind != RELKIND_PARTITIONED_TABLE) ||
      catalog::parents_of(child) != NIL || catalog::table(child).kind == TableKind::session) {
    return;
  }
  const catalog::Placement wanted = inherited_placement(parent, child);
  if (std::count(wanted.key.begin(), wanted.key.end(), InvalidAttrNumber) > 0 ||
      wanted == placement_now(child))
    return;

  check_keys(child, wanted);
  relocation_hooks.place(child, wanted);
  for (Oid member : pg::each<Oid>(find_all_inheritors(child, NoLock, nullptr))) {
    for (const ForeignKey& key : foreign_keys_of(member)) {
      const catalog::Placement from = placement_now(key.from);
      if (from.kind != TableKind::home) check_foreign_key(key, from, placement_now(key.to));
    }
  }
}

int column_count(Oid relid) {
  Relation relation = relation_open(relid, NoLock);
  const int count = RelationGetNumberOfAttributes(relation);
  relation_close(relation, NoLock);
  return count;
}

// The value that the home node has stored for the existing rows, or else the default's value now.
const char* first_value(Relation table, AttrNumber column, Node* default_value) {
  NullableDatum value{};
  value.value = getmissingattr(RelationGetDescr(table), column, &value.isnull);
  if (value.isnull) {
    EState* state = CreateExecutorState();
    value.value = ExecEvalExpr(ExecPrepareExpr(pg::as_expr(default_value), state),
                               GetPerTupleExprContext(state), &value.isnull);
  }
  return pg::value_text(exprType(default_value), value);
}

bool is_integer(Oid type) { return type == INT2OID || type == INT4OID || type == INT8OID; }

Node* literal(const char* value) {
  auto* constant = pg::make_node<A_Const>();
  constant->isnull = value == nullptr;
  constant->location = -1;
  if (value) constant->val.sval = *makeString(pstrdup(value));
  return pg::as_node(constant);
}

// Makes `value` the column's default, and returns the one it had.
Node* swap_default(ColumnDef* column, Node* value) {
  for (Constraint* constraint : pg::each<Constraint>(column->constraints)) {
    if (constraint->contype == CONSTR_DEFAULT) return std::exchange(constraint->raw_expr, value);
  }
  auto* constraint = pg::make_node<Constraint>();
  constraint->contype = CONSTR_DEFAULT;
  constraint->raw_expr = value;
  constraint->location = -1;
  column->constraints = lappend(column->constraints, constraint);
  return nullptr;
}

}  // namespace

Alteration* Alteration::prepare(const pg::Utility& utility) {
  auto* statement = pg::copy(pg::node_cast<AlterTableStmt>(utility.statement()));
  const Oid relid = AlterTableLookupRelation(statement, AlterTableGetLockLevel(statement->cmds));
  if (!OidIsValid(relid) || catalog::table(relid).kind == TableKind::session) return nullptr;

  auto* alteration = pg::make<Alteration>();
  alteration->relid_ = relid;
  alteration->old_column_count_ = column_count(relid);
  // A pending table must keep its key too.
  alteration->old_key_ =
      pg::map_to_span(catalog::read_placement(relid).value_or(catalog::Placement{}).key,
                      [relid](AttrNumber column) { return catalog::key_column(relid, column); });
  for (AlterTableCmd* change : pg::each<AlterTableCmd>(statement->cmds)) {
    if (change->subtype == AT_AttachPartition)
      adopt(statement->relation, pg::node_cast<PartitionCmd>(change->def)->name);
    if (change->subtype == AT_AddInherit) adopt(pg::node_cast<RangeVar>(change->def), statement->relation);
    if (change->subtype == AT_AlterColumnType) {
      AlterTableStmt* alone = pg::copy(statement);
      alone->cmds = pg::list_of(change);
      List* before = NIL;
      List* after = NIL;
      alone = transformAlterTableStmt(relid, alone, utility.source, &before, &after);
      alteration->note_type_change(pg::nth<AlterTableCmd>(alone->cmds, 0));
    }
    if (pg::sets_generation_expression(change))
      alteration->key_values_may_change_ |= alteration->key_column(change->name) != nullptr;
  }
  return alteration;
}

const catalog::KeyColumn* Alteration::key_column(const char* name) const {
  const AttrNumber attnum = get_attnum(relid_, name);
  const auto found = std::find_if(old_key_.begin(), old_key_.end(),
                                  [&](const auto& column) { return column.attnum == attnum; });
  return found == old_key_.end() ? nullptr : &*found;
}

void Alteration::note_type_change(const AlterTableCmd* change) {
  Node* conversion = pg::node_cast<ColumnDef>(change->def)->cooked_default;
  sequences_ = list_concat(sequences_, sequences_in(conversion));
  values_may_differ_ |= contain_mutable_functions(conversion);
  // No integer changes its hash with its width.
  const catalog::KeyColumn* column = key_column(change->name);
  key_values_may_change_ |= column != nullptr && (conversion != nullptr || !is_integer(column->type));
}

void Alteration::note_new_column(Relation table, AttrNumber column, Command& command) {
  const auto* definition = TupleDescAttr(RelationGetDescr(table), column - 1);
  if (definition->attisdropped || definition->attgenerated != '\0') return;
  Node* default_value = build_column_default(table, column);
  if (default_value == nullptr || !contain_mutable_functions(default_value)) return;
  if (contain_volatile_functions(default_value)) {
    sequences_ = list_concat(sequences_, sequences_in(default_value));
    values_may_differ_ = true;
  } else {
    command.first_values.push_back(
        {pstrdup(NameStr(definition->attname)), first_value(table, column, default_value)});
    values_may_differ_ |= !definition->atthasmissing;
  }
}

void Alteration::check_key_types() const {
  for (const catalog::KeyColumn& old : old_key_) {
    const catalog::KeyColumn now = catalog::key_column(relid_, old.attnum);
    if (now.hash_family == old.hash_family && now.collation == old.collation) continue;
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("cannot change how distribution column \"%s\" of table \"%s\" is hashed",
                   get_attname(relid_, old.attnum, false), get_rel_name(relid_)),
            errdetail("The new type or collation would put its rows on other nodes."),
            errhint("Run SELECT undistribute_table(%s), alter the column, and distribute the table again.",
                    quote_literal_cstr(pg::visible_name(relid_))));
  }
}

void Alteration::lease_sequences(Command& command) const {
  const pg::Vector<int64> rows = count_rows(workers(), relid_);
  const auto lease = catalog::table(relid_).kind == TableKind::reference ? repeat : reserve;
  for (Oid sequence : pg::each<Oid>(list_concat_unique_oid(NIL, sequences_))) {
    int64 calls = 0;
    for (Oid called : pg::each<Oid>(sequences_)) calls += called == sequence ? 1 : 0;
    for (size_t i = 0; i < rows.size(); ++i) {
      if (rows[i] > 0) command.leases.push_back(lease(sequence, workers()[i], rows[i] * calls));
    }
  }
}

void Alteration::complete(Command& command) {
  check_key_types();
  if (workers().empty()) return;
  Relation table = relation_open(relid_, NoLock);
  for (int column = old_column_count_ + 1; column <= RelationGetNumberOfAttributes(table); ++column) {
    note_new_column(table, static_cast<AttrNumber>(column), command);
  }
  relation_close(table, NoLock);
  if (sequences_ != NIL && catalog::table(relid_).kind != TableKind::home) lease_sequences(command);
}

void Alteration::finish() const {
  if (workers().empty()) return;
  if (key_values_may_change_ && catalog::table(relid_).kind == TableKind::distributed)
    check_rows_are_owned(relid_);
  if (values_may_differ_ && catalog::table(relid_).kind == TableKind::reference)
    copy_reference_rows(workers(), relid_);
}

AlterTableStmt* use_first_values(AlterTableStmt* statement, std::span<const FirstValue> values) {
  AlterTableStmt* restore = pg::shallow_copy(statement);
  restore->cmds = NIL;
  for (const FirstValue& first : values) {
    auto* real_default = pg::make_node<AlterTableCmd>();
    real_default->subtype = AT_ColumnDefault;
    real_default->name = pstrdup(first.column);
    bool replaced = false;  // by a SET DEFAULT of the user's own
    for (AlterTableCmd* change : pg::each<AlterTableCmd>(statement->cmds)) {
      auto* column = change->subtype == AT_AddColumn ? pg::node_cast<ColumnDef>(change->def) : nullptr;
      if (column && strcmp(column->colname, first.column) == 0)
        real_default->def = swap_default(column, literal(first.value));
      replaced |=
          change->subtype == AT_ColumnDefault && change->def && strcmp(change->name, first.column) == 0;
    }
    if (!replaced) restore->cmds = lappend(restore->cmds, real_default);
  }
  return restore->cmds == NIL ? nullptr : restore;
}

}  // namespace colocate::ddl
