#include "colocate/ddl/alter_table.hpp"

#include "colocate/ddl/detach.hpp"
#include "colocate/ddl/first_values.hpp"
#include "colocate/ddl/key_rules.hpp"
#include "colocate/ddl/relocation_hooks.hpp"
#include "colocate/ddl/table_rows.hpp"
#include "colocate/executor/session_rules.hpp"
#include "colocate/executor/user_code.hpp"
#include "colocate/pg/function_calls.hpp"
#include "colocate/pg/names.hpp"
#include "colocate/pg/scan.hpp"
#include "colocate/pg/walk.hpp"
#include "colocate/planner/shippable.hpp"

extern "C" {
#include "commands/tablecmds.h"
#include "parser/parse_type.h"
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

bool is_integer(Oid type) { return type == INT2OID || type == INT4OID || type == INT8OID; }

// Whether another node would compute something else, or leave its effect in the wrong place.
bool needs_the_session(const Node* value) {
  return planner::casts_oids(value) || pg::any_of<FuncExpr>(value, [](const FuncExpr* call) {
           return call->funcid != F_NEXTVAL && executor::is_session_function(call->funcid) &&
                  !executor::is_seeded_random(call->funcid);
         });
}

// What gives a column its values of the new type. Null if PostgreSQL will refuse the change.
Node* converted_value(Oid relid, const AlterTableCmd* change) {
  const auto* column = pg::node_cast<ColumnDef>(change->def);
  const AttrNumber attnum = get_attnum(relid, change->name);
  if (attnum <= 0) return nullptr;
  Node* value = column->cooked_default;
  if (value == nullptr)
    value = pg::as_node(makeVar(1, attnum, get_atttype(relid, attnum), -1, InvalidOid, 0));
  return coerce_to_target_type(nullptr, value, exprType(value), typenameTypeId(nullptr, column->typeName), -1,
                               COERCION_ASSIGNMENT, COERCE_IMPLICIT_CAST, -1);
}

}  // namespace

Alteration* Alteration::prepare(const pg::Utility& utility) {
  auto* statement = pg::copy(pg::node_cast<AlterTableStmt>(utility.statement()));
  const Oid relid = AlterTableLookupRelation(statement, AlterTableGetLockLevel(statement->cmds));
  if (!OidIsValid(relid) || catalog::table(relid).kind == TableKind::session) return nullptr;

  auto* alteration = pg::make<Alteration>();
  alteration->statement_ = pg::copy(statement);
  alteration->relid_ = relid;
  alteration->old_column_count_ = column_count(relid);
  // A pending table must keep its key too.
  alteration->old_key_ =
      pg::map_to_span(catalog::read_placement(relid).value_or(catalog::Placement{}).key,
                      [relid](AttrNumber column) { return catalog::key_column(relid, column); });
  for (AlterTableCmd* change : pg::each<AlterTableCmd>(statement->cmds)) {
    if (change->subtype == AT_AttachPartition)
      adopt(statement->relation, pg::node_cast<PartitionCmd>(change->def)->name);
    if (change->subtype == AT_DetachPartition)
      check_detachment(relid, pg::node_cast<PartitionCmd>(change->def));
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
  note_row_value(change->name, converted_value(relid_, change));
  // No integer changes its hash with its width.
  const catalog::KeyColumn* column = key_column(change->name);
  key_values_may_change_ |= column != nullptr && (conversion != nullptr || !is_integer(column->type));
}

void Alteration::note_new_column(Relation table, AttrNumber column, Command& command) {
  const auto* definition = TupleDescAttr(RelationGetDescr(table), column - 1);
  if (definition->attisdropped || definition->attgenerated != '\0') return;
  Node* default_value = first_default(statement_, table, column);
  if (!contain_mutable_functions(default_value) && !needs_the_session(default_value)) return;
  if (contain_volatile_functions(default_value)) {
    sequences_ = list_concat(sequences_, sequences_in(default_value));
    values_may_differ_ = true;
    note_row_value(NameStr(definition->attname), default_value);
  } else {
    command.first_values.push_back(first_value(table, column, default_value));
    values_may_differ_ |= !definition->atthasmissing;
  }
}

void Alteration::note_row_value(const char* column, const Node* value) {
  depends_on_order_ |= executor::calls_table_user(value);
  const TableKind kind = catalog::table(relid_).kind;
  if (needs_the_session(value)) {
    values_may_differ_ = true;
    if (kind == TableKind::distributed) {
      obstacle_ = {pstrdup(column),
                   "Its values depend on this session, or on OIDs, which differ from node to node."};
    }
  }
  if (kind == TableKind::reference && executor::calls_writer(value)) {
    obstacle_ = {pstrdup(column),
                 "Its function may write to tables, and would do so for each copy of a row."};
  }
}

void Alteration::check_row_values() const {
  if (obstacle_.column == nullptr || std::ranges::max(count_rows(workers(), relid_)) == 0) return;
  ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("ALTER TABLE cannot compute column \"%s\" of table \"%s\" on other nodes", obstacle_.column,
                 get_rel_name(relid_)),
          errdetail("%s", obstacle_.cause),
          errhint("Add a column without a default, and fill it with UPDATE."));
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
  check_row_values();
  depends_on_order_ |= executor::calls_table_user(pg::conditions_of(relid_));
  if (sequences_ != NIL && catalog::table(relid_).kind != TableKind::home) lease_sequences(command);
}

void Alteration::finish() const {
  if (workers().empty()) return;
  if (key_values_may_change_ && catalog::table(relid_).kind == TableKind::distributed)
    check_rows_are_owned(relid_);
  if (values_may_differ_ && catalog::table(relid_).kind == TableKind::reference)
    copy_reference_rows(workers(), relid_);
}

}  // namespace colocate::ddl
