#include "colocate/advisor/schema_reader.hpp"

#include "colocate/catalog/rows.hpp"
#include "colocate/catalog/token.hpp"
#include "colocate/pg/names.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/pg/scan.hpp"
#include "colocate/pg/writing.hpp"

extern "C" {
#include "access/reloptions.h"
#include "catalog/pg_rewrite.h"
#include "commands/comment.h"
#include "utils/ruleutils.h"
}

namespace colocate::advisor {
namespace {

namespace design = core::design;

// Strings are assigned only to objects that the context owns, so that an error leaks none.
struct Reading {
  design::Schema schema;
  std::unordered_map<Oid, design::TableId> ids;
  design::Design design;
};

const char* placeholder_for(Oid type) {
  switch (type) {
    case INT2OID:
    case INT4OID:
    case INT8OID:
    case NUMERICOID: return "-1";
    case UUIDOID: return "'00000000-0000-0000-0000-000000000000'";
    case DATEOID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID: return "'-infinity'";
    default: return TypeCategory(type) == TYPCATEGORY_STRING ? "''" : "";
  }
}

// Columns keep their positions, so that a dropped one has no name.
void read_columns(Relation relation, design::Table& table) {
  table.columns.resize(RelationGetNumberOfAttributes(relation));
  for (int i = 0; i < RelationGetNumberOfAttributes(relation); ++i) {
    const Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation), i);
    if (attribute->attisdropped) continue;
    design::Column& column = table.columns[i];
    column.name = NameStr(attribute->attname);
    column.sql = quote_identifier(NameStr(attribute->attname));
    // A domain may refuse the NULL that a new column starts with.
    int32 typmod = attribute->atttypmod;
    const Oid type = getBaseTypeAndTypmod(attribute->atttypid, &typmod);
    column.type_sql = format_type_with_typemod(type, typmod);
    if (attribute->attcollation != get_typcollation(type)) {
      column.type_sql += psprintf(" COLLATE %s", generate_collation_name(attribute->attcollation));
    }
    column.hash_family = catalog::key_hash_family(attribute->atttypid);
    column.not_null = attribute->attnotnull;
    column.placeholder_sql = placeholder_for(type);
  }
}

// Each of these statements starts a line.
const char* comment_sql(Oid catalog, Oid object, const char* kind, const char* name) {
  const char* comment = GetComment(object, catalog, 0);
  return comment ? psprintf("\nCOMMENT ON %s %s IS %s;", kind, name, quote_literal_cstr(comment)) : "";
}

const char* constraint_comment_sql(Oid constraint, Oid relid, const char* name_sql) {
  return comment_sql(ConstraintRelationId, constraint, "CONSTRAINT",
                     psprintf("%s ON %s", name_sql, pg::qualified_name(relid)));
}

// The definition of a primary or unique key leaves these out.
const char* index_options_sql(Oid index) {
  HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(index));
  if (!HeapTupleIsValid(tuple)) return "";
  bool none = false;
  const Datum stored = SysCacheGetAttr(RELOID, tuple, Anum_pg_class_reloptions, &none);
  List* options = none ? NIL : untransformRelOptions(stored);
  ReleaseSysCache(tuple);
  if (options == NIL) return "";
  const char* settings = pg::join(pg::each<DefElem>(options), ", ", [](DefElem* option) {
    return psprintf("%s = %s", quote_identifier(option->defname), quote_literal_cstr(defGetString(option)));
  });
  return psprintf("\nALTER INDEX %s SET (%s);", pg::qualified_name(index), settings);
}

// The position in `table` of a column of the table or of a member. kExpression if only the member has it.
size_t position_of(const design::Table& table, Oid relid, AttrNumber attnum) {
  if (relid != table.oid && attnum > 0) attnum = get_attnum(table.oid, get_attname(relid, attnum, false));
  return attnum > 0 ? attnum - 1 : design::Index::kExpression;
}

void name_member(const design::Table& table, Oid relid, design::Member& member) {
  if (relid == table.oid) return;
  member.schema_sql = quote_identifier(get_namespace_name(get_rel_namespace(relid)));
  member.sql = pg::qualified_name(relid);
}

void read_index(Oid oid, const pg::HashMap<Oid, Oid>& constraints, design::Table& table) {
  using Kind = design::Index::Kind;
  HeapTuple tuple = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(oid));
  if (!HeapTupleIsValid(tuple)) return;
  const auto* form = reinterpret_cast<Form_pg_index>(GETSTRUCT(tuple));
  design::Index& index = table.indexes.emplace_back();
  const Oid relid = form->indrelid;
  name_member(table, relid, index.member);
  for (int i = 0; i < form->indnkeyatts; ++i)
    index.columns.push_back(position_of(table, relid, form->indkey.values[i]));
  index.name_sql = quote_identifier(get_rel_name(oid));
  index.serves_lookups =
      relid == table.oid && form->indisvalid && heap_attisnull(tuple, Anum_pg_index_indpred, nullptr);
  index.is_replica_identity = form->indisreplident;
  if (const auto constraint = constraints.find(oid); constraint != constraints.end()) {
    index.kind = form->indisprimary ? Kind::primary : form->indisunique ? Kind::unique : Kind::exclusion;
    index.definition_sql =
        TextDatumGetCString(DirectFunctionCall1(pg_get_constraintdef, ObjectIdGetDatum(constraint->second)));
    index.extras_sql = constraint_comment_sql(constraint->second, relid, index.name_sql.c_str());
    if (form->indisunique) index.extras_sql += index_options_sql(oid);
  } else if (form->indisunique) {
    index.kind = Kind::unique_index;
    index.definition_sql = pg_get_indexdef_string(oid);
  }
  if (index.kind != Kind::plain) {
    index.extras_sql += comment_sql(RelationRelationId, oid, "INDEX", pg::qualified_name(oid));
    if (form->indisclustered)
      index.extras_sql +=
          psprintf("\nALTER TABLE %s CLUSTER ON %s;", pg::qualified_name(relid), index.name_sql.c_str());
  }
  ReleaseSysCache(tuple);
}

design::Action action_of(char code) {
  switch (code) {
    case FKCONSTR_ACTION_RESTRICT: return design::Action::forbid;
    case FKCONSTR_ACTION_CASCADE: return design::Action::cascade;
    case FKCONSTR_ACTION_SETNULL: return design::Action::set_null;
    case FKCONSTR_ACTION_SETDEFAULT: return design::Action::set_default;
    default: return design::Action::no_action;
  }
}

void read_foreign_key(const pg::Row& row, const design::Table& table, design::ForeignKey& key) {
  const auto& form = row.as<FormData_pg_constraint>();
  const auto read = [&](int attnum, design::Columns& columns) {
    for (Datum column : row.elements(attnum))
      columns.push_back(position_of(table, form.conrelid, DatumGetInt16(column)));
  };
  name_member(table, form.conrelid, key.member);
  key.name_sql = quote_identifier(NameStr(form.conname));
  read(Anum_pg_constraint_conkey, key.columns);
  for (Datum column : row.elements(Anum_pg_constraint_confkey))
    key.referenced.push_back(DatumGetInt16(column) - 1);
  read(Anum_pg_constraint_confdelsetcols, key.set_on_delete);
  key.on_update = action_of(form.confupdtype);
  key.on_delete = action_of(form.confdeltype);
  key.match_full = form.confmatchtype == FKCONSTR_MATCH_FULL;
  key.deferrable = form.condeferrable;
  key.deferred = form.condeferred;
  key.validated = form.convalidated;
  key.extras_sql = constraint_comment_sql(form.oid, form.conrelid, key.name_sql.c_str());
}

bool is_own_foreign_key(const FormData_pg_constraint& form) {
  return form.contype == CONSTRAINT_FOREIGN && !OidIsValid(form.conparentid);
}

template <class Visit>
void for_each_constraint(Oid relid, Visit&& visit) {
  pg::scan(ConstraintRelationId, ConstraintRelidTypidNameIndexId,
           {pg::oid_is(Anum_pg_constraint_conrelid, relid)}, visit);
}

// A member's foreign key, just read, joins an equal one. It is left out if it needs a column that the table
// lacks.
void merge_last_foreign_key(std::vector<design::ForeignKey>& keys) {
  const auto rule = [](const design::ForeignKey& key) {
    return std::tie(key.parent, key.columns, key.referenced, key.on_update, key.on_delete, key.set_on_delete,
                    key.match_full, key.deferrable, key.deferred, key.validated);
  };
  design::ForeignKey& last = keys.back();
  design::ForeignKey& first = *std::ranges::find(keys, rule(last), rule);
  if (&first == &last && !design::contains(last.columns, design::Index::kExpression)) return;
  if (&first != &last) first.repeats.push_back(std::move(last));
  keys.pop_back();
}

// Those that the table or a member declares itself.
void read_own_keys(Relation relation, const Reading& reading, design::Table& table) {
  const bool is_member = RelationGetRelid(relation) != table.oid;
  const bool has_heirs = relation->rd_rel->relkind == RELKIND_RELATION && relation->rd_rel->relhassubclass;
  pg::HashMap<Oid, Oid> constraints;  // by index
  for_each_constraint(RelationGetRelid(relation), [&](const pg::Row& row) {
    const auto& form = row.as<FormData_pg_constraint>();
    if (form.contype != CONSTRAINT_FOREIGN) constraints[form.conindid] = form.oid;
    const auto parent = reading.ids.find(form.confrelid);
    if (!is_own_foreign_key(form) || parent == reading.ids.end()) return;
    design::ForeignKey& key = table.foreign_keys.emplace_back();
    key.parent = parent->second;
    key.binds_all_members = !is_member && !has_heirs;
    read_foreign_key(row, table, key);
    if (is_member) merge_last_foreign_key(table.foreign_keys);
  });
  for (Oid index : pg::each<Oid>(RelationGetIndexList(relation))) {
    if (!get_rel_relispartition(index)) read_index(index, constraints, table);
  }
}

void read_own_reactions(Relation relation, design::Table& table) {
  pg::Vector<const char*> disable;
  pg::Vector<const char*> enable;
  const auto add = [&](const char* kind, const char* name, char mode) {
    if (mode != TRIGGER_FIRES_ON_ORIGIN && mode != TRIGGER_FIRES_ALWAYS) return;
    disable.push_back(psprintf("DISABLE %s %s", kind, quote_identifier(name)));
    enable.push_back(psprintf("ENABLE %s%s %s", mode == TRIGGER_FIRES_ALWAYS ? "ALWAYS " : "", kind,
                              quote_identifier(name)));
  };
  for (int i = 0; relation->trigdesc != nullptr && i < relation->trigdesc->numtriggers; ++i) {
    const Trigger& trigger = relation->trigdesc->triggers[i];
    if (!trigger.tgisinternal && TRIGGER_FOR_UPDATE(trigger.tgtype))
      add("TRIGGER", trigger.tgname, trigger.tgenabled);
  }
  const Oid relid = RelationGetRelid(relation);
  if (relation->rd_rules != nullptr) {
    pg::scan(RewriteRelationId, RewriteRelRulenameIndexId, {pg::oid_is(Anum_pg_rewrite_ev_class, relid)},
             [&](const pg::Row& row) {
               const auto& rule = row.as<FormData_pg_rewrite>();
               if (rule.ev_type - '0' == CMD_UPDATE) add("RULE", NameStr(rule.rulename), rule.ev_enabled);
             });
  }
  if (disable.empty()) return;
  // A partition's copy of a trigger has a mode of its own.
  const auto statement = [&](const pg::Vector<const char*>& changes) {
    return psprintf("ALTER TABLE %s%s %s;", relation->rd_rel->relhassubclass ? "ONLY " : "",
                    pg::qualified_name(relid), pg::join(changes, ", ", std::identity()));
  };
  design::Reaction& reaction = table.reactions.emplace_back();
  reaction.disable_sql = statement(disable);
  reaction.enable_sql = statement(enable);
}

void read_members(const Reading& reading, design::Table& table) {
  pg::for_each_member(table.oid, [&](Relation member) {
    read_own_keys(member, reading, table);
    read_own_reactions(member, table);
  });
  std::sort(table.indexes.begin(), table.indexes.end(), [](const auto& a, const auto& b) {
    return std::tie(b.kind, a.name_sql, a.member.sql) < std::tie(a.kind, b.name_sql, b.member.sql);
  });
}

// On this node, with its partitions.
int64 size_of(Oid relid) {
  int64 bytes = 0;
  for (Oid part : pg::each<Oid>(find_all_inheritors(relid, NoLock, nullptr))) {
    if (Relation relation = try_relation_open(part, AccessShareLock)) {
      bytes += std::max(DatumGetInt64(DirectFunctionCall1(pg_table_size, ObjectIdGetDatum(part))),
                        int64{relation->rd_rel->relpages} * BLCKSZ);
      relation_close(relation, AccessShareLock);
    }
  }
  return bytes;
}

void read_table(const Reading& reading, design::Table& table) {
  Relation relation = relation_open(table.oid, AccessShareLock);
  table.name = RelationGetRelationName(relation);
  table.schema_sql = quote_identifier(get_namespace_name(RelationGetNamespace(relation)));
  table.sql = pg::qualified_name(table.oid);
  table.has_row_security = relation->rd_rel->relrowsecurity;
  read_columns(relation, table);
  read_members(reading, table);
  table.has_replica_identity = relation->rd_rel->relreplident == REPLICA_IDENTITY_FULL ||
                               design::primary_key(table) != nullptr ||
                               OidIsValid(RelationGetReplicaIndex(relation));
  if (const auto placement = catalog::read_placement(table.oid)) {
    table.placement = placement->kind == catalog::TableKind::reference ? design::Placement::reference
                                                                       : design::Placement::distributed;
    table.pending = placement->pending;
    table.group = placement->group;
    for (AttrNumber column : placement->key) table.key.push_back(column - 1);
  }
  if (table.placement != design::Placement::distributed) table.bytes = size_of(table.oid);
  relation_close(relation, AccessShareLock);
}

Oid top_of(Oid relid) {
  while (const List* parents = catalog::parents_of(relid)) relid = linitial_oid(parents);
  return relid;
}

bool can_be_placed(Oid relid) {
  const char kind = get_rel_relkind(relid);
  return (kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE) &&
         catalog::parents_of(relid) == NIL && get_rel_persistence(relid) != RELPERSISTENCE_TEMP &&
         relid >= FirstNormalObjectId && get_rel_namespace(relid) != get_namespace_oid("colocate", false);
}

const design::Design& read(List* relids, Oid root) {
  list_sort(relids, list_oid_cmp);
  list_deduplicate_oid(relids);
  pg::Vector<std::pair<std::string_view, Oid>> sorted;
  for (Oid relid : pg::each<Oid>(relids)) {
    if (can_be_placed(relid)) sorted.emplace_back(pg::qualified_name(relid), relid);
  }
  std::sort(sorted.begin(), sorted.end());

  Reading& reading = *pg::make_owned<Reading>();
  for (const auto& [name, relid] : sorted) {
    reading.ids[relid] = reading.schema.size();
    reading.schema.emplace_back().oid = relid;
    reading.schema.back().label = pg::visible_name(relid);
  }
  with_qualified_names([&] {
    for (design::Table& table : reading.schema) {
      CHECK_FOR_INTERRUPTS();
      read_table(reading, table);
    }
  });

  std::optional<design::TableId> root_id;
  if (OidIsValid(root)) {
    root_id = reading.ids.at(root);
    const design::Table& table = reading.schema[*root_id];
    if (table.key.empty() && design::primary_key(table) == nullptr) {
      ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
              errmsg("%s cannot be the root", table.label.c_str()),
              errdetail("It has neither a primary key nor a distribution key."),
              errhint("Add a primary key, or name the table that has one row for each tenant."));
    }
  }
  reading.design = design::derive(std::move(reading.schema), root_id);
  return reading.design;
}

const char* first_key_name(Oid relid, const catalog::Placement& placement) {
  return placement.key.empty() ? "" : get_attname(relid, placement.key.front(), false);
}

// Some of the tables in other groups whose keys have the same name. A few show the fault as well as
// thousands.
List* namesakes_of(Oid relid, const catalog::Placement& placement) {
  constexpr int kEnough = 64;
  List* namesakes = NIL;
  if (placement.key.empty()) return NIL;
  for (GroupId group : catalog::read_group_ids()) {
    for (Oid other : pg::each<Oid>(group == placement.group ? NIL : catalog::tables_in(group))) {
      const auto placed = catalog::read_placement(other);
      if (placed && strcmp(first_key_name(other, *placed), first_key_name(relid, placement)) == 0)
        namesakes = lappend_oid(namesakes, other);
      if (list_length(namesakes) == kEnough) return namesakes;
    }
  }
  return namesakes;
}

}  // namespace

const design::Design& read_design(Oid root) {
  List* relids = catalog::placed_tables();
  if (OidIsValid(root)) {
    if (!can_be_placed(root)) {
      ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
              errmsg("%s cannot be the root", pg::visible_name(root)),
              errdetail("The root is a permanent table of the user's own, and not a partition."),
              errhint("Name the table that has one row for each tenant."));
    }
    relids = lappend_oid(relids, root);
  }
  pg::scan(ConstraintRelationId, InvalidOid, {}, [&](const pg::Row& row) {
    const auto& form = row.as<FormData_pg_constraint>();
    if (is_own_foreign_key(form))
      relids = lappend_oid(lappend_oid(relids, top_of(form.conrelid)), form.confrelid);
  });
  return read(relids, root);
}

const design::Design& read_design_around(std::span<const Oid> tables) {
  List* relids = NIL;
  for (Oid relid : tables) {
    const auto placement = catalog::read_placement(relid);
    if (!placement) continue;
    relids = lappend_oid(relids, relid);
    for_each_constraint(relid, [&](const pg::Row& row) {
      const auto& form = row.as<FormData_pg_constraint>();
      if (is_own_foreign_key(form)) relids = lappend_oid(relids, form.confrelid);
    });
    relids = list_concat(relids, namesakes_of(relid, *placement));
  }
  return read(relids, InvalidOid);
}

}  // namespace colocate::advisor
