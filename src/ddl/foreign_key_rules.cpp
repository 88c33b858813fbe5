#include "colocate/ddl/key_rules.hpp"
#include "colocate/pg/names.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/pg/scan.hpp"

extern "C" {
#include "catalog/pg_depend.h"
}

namespace colocate::ddl {
namespace {

using catalog::Placement;
using catalog::TableKind;

ForeignKey foreign_key_in(const pg::Row& row) {
  const auto& form = row.as<FormData_pg_constraint>();
  const auto columns = [&](int attnum) {
    return pg::map_to_span(row.elements(attnum), [](Datum column) { return DatumGetInt16(column); });
  };
  return {form.oid, form.conrelid, form.confrelid, columns(Anum_pg_constraint_conkey),
          columns(Anum_pg_constraint_confkey)};
}

std::optional<ForeignKey> declared_foreign_key(Oid constraint, Snapshot snapshot = nullptr) {
  std::optional<ForeignKey> key;
  const auto found = [&](const pg::Row& row) {
    const auto& form = row.as<FormData_pg_constraint>();
    if (form.contype == CONSTRAINT_FOREIGN && !OidIsValid(form.conparentid)) key = foreign_key_in(row);
  };
  pg::scan(ConstraintRelationId, ConstraintOidIndexId, {pg::oid_is(Anum_pg_constraint_oid, constraint)},
           found, snapshot);
  return key;
}

bool pairs(const ForeignKey& key, AttrNumber from, AttrNumber to) {
  for (size_t i = 0; i < key.from_columns.size(); ++i) {
    if (key.from_columns[i] == from && key.to_columns[i] == to) return true;
  }
  return false;
}

// Whether the foreign key ties each column of one distribution key to the same column of the other.
bool pairs_keys(const ForeignKey& key, const Placement& from, const Placement& to) {
  return std::ranges::equal(from.key, to.key,
                            [&](AttrNumber referencing, AttrNumber referenced) {
                              return pairs(key, referencing, referenced);
                            }) &&
         hash_alike(key.from, from.key, key.to, to.key);
}

const char* describe(Oid relid, const Placement& placement) {
  const char* name = get_rel_name(relid);
  if (placement.kind == TableKind::home) return psprintf("\"%s\" is on the home node", name);
  if (placement.kind == TableKind::reference) return psprintf("\"%s\" is on every node", name);
  if (placement.key.empty()) return psprintf("\"%s\" is whole on one node", name);
  return psprintf("\"%s\" is distributed by (%s)", name, pg::column_names(relid, placement.key));
}

const char* literal(Oid relid) { return quote_literal_cstr(pg::visible_name(relid)); }

// The columns at one end of the foreign key that stand for `key` at the other. Null unless they all do.
const char* counterpart(std::span<const AttrNumber> key, std::span<const AttrNumber> own, Oid other_table,
                        std::span<const AttrNumber> other) {
  pg::Vector<AttrNumber> columns;
  for (AttrNumber column : key) {
    const auto found = std::find(own.begin(), own.end(), column);
    if (found == own.end()) return nullptr;
    columns.push_back(other[found - own.begin()]);
  }
  return key.empty() ? "NULL" : quote_literal_cstr(pg::column_names(other_table, columns));
}

const char* colocating_call(Oid relid, const char* columns, Oid with) {
  return psprintf("SELECT %s_distributed_table(%s, %s, colocate_with => %s);",
                  catalog::table(relid).kind == TableKind::distributed ? "alter" : "create", literal(relid),
                  columns, literal(with));
}

bool share_map(const Placement& from, const Placement& to) {
  return from.kind == TableKind::distributed && to.kind == TableKind::distributed && from.group == to.group &&
         from.key.size() == to.key.size();
}

const char* fix_for(const ForeignKey& key, const Placement& from, const Placement& to) {
  const char* make_reference = psprintf("SELECT create_reference_table(%s);", literal(key.to));
  if (to.kind == TableKind::distributed && from.kind != TableKind::reference) {
    if (const char* columns = counterpart(to.key, key.to_columns, key.from, key.from_columns)) {
      return psprintf("Colocate the tables: %s", colocating_call(key.from, columns, key.to));
    }
  }
  if (to.kind == TableKind::home) {
    if (const char* columns = counterpart(from.key, key.from_columns, key.to, key.to_columns)) {
      return psprintf("Colocate the tables: %s Or copy \"%s\" to every node: %s",
                      colocating_call(key.to, columns, key.from), get_rel_name(key.to), make_reference);
    }
  }
  return psprintf("Copy \"%s\" to every node: %s", get_rel_name(key.to), make_reference);
}

void refuse(const ForeignKey& key, const Placement& from, const Placement& to) {
  const char* reason = "";
  if (from.kind == TableKind::distributed && to.kind == TableKind::distributed) {
    reason = share_map(from, to) ? ", but the foreign key does not pair those columns"
                                 : ", in another colocation group";
  }
  ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("foreign key \"%s\" of table \"%s\" cannot be checked on one node",
                 get_constraint_name(key.constraint), get_rel_name(key.from)),
          errdetail("%s and %s%s.", describe(key.from, from), describe(key.to, to), reason),
          errhint("%s", fix_for(key, from, to)));
}

}  // namespace

pg::Vector<ForeignKey> foreign_keys_of(Oid relid) {
  // pg_constraint has no index on the referenced table, but a foreign key depends on the tables at both ends.
  List* constraints = NIL;
  pg::scan(
      DependRelationId, DependReferenceIndexId,
      {pg::oid_is(Anum_pg_depend_refclassid, RelationRelationId), pg::oid_is(Anum_pg_depend_refobjid, relid)},
      [&](const pg::Row& row) {
        const auto& dependency = row.as<FormData_pg_depend>();
        if (dependency.classid == ConstraintRelationId)
          constraints = lappend_oid(constraints, dependency.objid);
      });
  list_sort(constraints, list_oid_cmp);
  list_deduplicate_oid(constraints);
  pg::Vector<ForeignKey> keys;
  for (Oid constraint : pg::each<Oid>(constraints)) {
    const std::optional<ForeignKey> key = declared_foreign_key(constraint);
    if (key && (key->from == relid || key->to == relid)) keys.push_back(*key);
  }
  std::ranges::sort(keys, {},
                    [relid](const ForeignKey& key) { return std::pair(key.from != relid, key.constraint); });
  return keys;
}

// A reference table is written on the home node, so that is where its foreign keys are checked.
bool holds_on_one_node(const ForeignKey& key, const Placement& from, const Placement& to) {
  if (to.kind == TableKind::reference) return true;
  if (to.kind == TableKind::home) return from.kind != TableKind::distributed;
  return share_map(from, to) && pairs_keys(key, from, to);
}

void check_foreign_key(const ForeignKey& key, const Placement& from, const Placement& to) {
  if (!holds_on_one_node(key, from, to)) refuse(key, from, to);
}

// A new table may refer to a distributed one before it is distributed itself. Until then its checks are
// queries between nodes.
void check_new_constraint(Oid constraint) {
  const std::optional<ForeignKey> key = declared_foreign_key(constraint, SnapshotSelf);
  if (!key) return;
  const Placement from = placement_now(key->from);
  const Placement to = placement_now(key->to);
  if (from.kind == TableKind::home || holds_on_one_node(*key, from, to)) return;
  CommandCounterIncrement();  // the message needs to see the constraint
  refuse(*key, from, to);
}

}  // namespace colocate::ddl
