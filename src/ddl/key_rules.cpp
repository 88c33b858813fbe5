#include "colocate/ddl/key_rules.hpp"

#include "colocate/pg/names.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/pg/scan.hpp"

extern "C" {
#include "catalog/index.h"
#include "utils/ruleutils.h"
}

namespace colocate::ddl {
namespace {

using catalog::KeyColumn;
using catalog::Placement;
using catalog::TableKind;

// The operator by which an index decides that two values of its nth column conflict.
Oid conflict_operator(Relation index, int position) {
  if (index->rd_index->indisexclusion) {
    Oid* operators;
    Oid* functions;
    uint16* strategies;
    RelationGetExclusionInfo(index, &operators, &functions, &strategies);
    return operators[position];
  }
  const Oid type = index->rd_opcintype[position];
  return get_opfamily_member(index->rd_opfamily[position], type, type, BTEqualStrategyNumber);
}

// Whether rows that conflict in the index have the same hash in this column.
bool index_equates(Relation index, const KeyColumn& column) {
  for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); ++i) {
    const Oid collation = index->rd_indcollation[i];
    if (index->rd_index->indkey.values[i] == column.attnum &&
        op_in_opfamily(conflict_operator(index, i), column.hash_family) &&
        (!OidIsValid(collation) || collation == column.collation ||
         get_collation_isdeterministic(collation))) {
      return true;
    }
  }
  return false;
}

// Puts `columns` at the front of the first parenthesised list of a definition.
const char* with_leading_columns(const char* definition, const char* columns) {
  bool quoted = false;
  const char* next = definition;
  for (; *next != '\0' && (quoted || *next != '('); ++next) quoted ^= *next == '"';
  return psprintf("%.*s(%s, %s", static_cast<int>(next - definition), definition, columns, next + 1);
}

const char* constraint_definition(Oid constraint) {
  return TextDatumGetCString(DirectFunctionCall1(pg_get_constraintdef, ObjectIdGetDatum(constraint)));
}

// Gives the referencing table the columns that it lacks, and fills them through the foreign key.
const char* copy_columns(const ForeignKey& key, std::span<const AttrNumber> columns) {
  const char* from = pg::visible_name(key.from);
  size_t position = 0;
  const char* match = pg::join(key.from_columns, " AND ", [&](AttrNumber column) {
    return psprintf("c.%s = p.%s", pg::column_names(key.from, {&column, 1}),
                    pg::column_names(key.to, key.to_columns.subspan(position++, 1)));
  });
  return pg::join(columns, "", [&](AttrNumber column) -> const char* {
    if (get_attnum(key.from, get_attname(key.to, column, false)) != InvalidAttrNumber) return "";
    const char* name = pg::column_names(key.to, {&column, 1});
    return psprintf("ALTER TABLE %s ADD %s %s; UPDATE %s c SET %s = p.%s FROM %s p WHERE %s; ", from, name,
                    format_type_be(get_atttype(key.to, column)), from, name, name, pg::visible_name(key.to),
                    match);
  });
}

// Surrounds the SQL that widens an index with the SQL that widens the foreign keys which depend on it.
const char* with_foreign_keys(const char* sql, Relation index, std::span<const AttrNumber> missing) {
  const List* dependents = get_index_ref_constraints(RelationGetRelid(index));
  const char* columns = pg::column_names(index->rd_index->indrelid, missing);
  for (const ForeignKey& key : foreign_keys_of(index->rd_index->indrelid)) {
    if (!list_member_oid(dependents, key.constraint)) continue;
    const char* definition = with_leading_columns(constraint_definition(key.constraint), columns);
    const char* target = strstr(definition, ") REFERENCES ");
    const char* table = pg::visible_name(key.from);
    const char* name = quote_identifier(get_constraint_name(key.constraint));
    sql = psprintf("%sALTER TABLE %s DROP CONSTRAINT %s; %s ALTER TABLE %s ADD CONSTRAINT %s %.*s%s;",
                   copy_columns(key, missing), table, name, sql, table, name,
                   static_cast<int>(target - definition), definition, with_leading_columns(target, columns));
  }
  return sql;
}

const char* corrected_index(Relation index, std::span<const AttrNumber> missing, bool exists) {
  const Oid table = index->rd_index->indrelid;
  const Oid constraint = get_index_constraint(RelationGetRelid(index));
  const char* columns = pg::join(missing, ", ", [&](AttrNumber column) {
    return psprintf("%s%s", quote_identifier(get_attname(table, column, false)),
                    index->rd_index->indisexclusion ? " WITH =" : "");
  });
  if (!OidIsValid(constraint)) {
    const char* drop = exists ? psprintf("DROP INDEX %s; ", pg::qualified_name(RelationGetRelid(index))) : "";
    return psprintf("%s%s;", drop,
                    with_leading_columns(pg_get_indexdef_string(RelationGetRelid(index)), columns));
  }
  const char* name = quote_identifier(RelationGetRelationName(index));
  const char* definition = constraint_definition(constraint);
  return psprintf("ALTER TABLE %s %sADD CONSTRAINT %s %s;", pg::qualified_name(table),
                  exists ? psprintf("DROP CONSTRAINT %s, ", name) : "", name,
                  with_leading_columns(definition, columns));
}

void check_index(Oid index_oid, std::span<const KeyColumn> key, bool exists) {
  Relation index = index_open(index_oid, AccessShareLock);
  const Form_pg_index form = index->rd_index;
  pg::Vector<AttrNumber> missing;
  for (const KeyColumn& column : key) {
    if ((form->indisunique || form->indisexclusion) && !index_equates(index, column))
      missing.push_back(column.attnum);
  }
  if (!missing.empty()) {
    const char* what = form->indisprimary     ? "primary key"
                       : form->indisexclusion ? "exclusion constraint"
                                              : "unique key";
    ereport(
        ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
        errmsg("%s \"%s\" of table \"%s\" does not include the distribution key", what,
               RelationGetRelationName(index), get_rel_name(form->indrelid)),
        errdetail("Rows that differ in (%s) may be on different nodes, and each node checks only its own.",
                  pg::column_names(form->indrelid, missing)),
        errhint("Include the distribution key: %s",
                with_foreign_keys(corrected_index(index, missing, exists), index, missing)));
  }
  index_close(index, AccessShareLock);
}

void check_member(Oid root, Oid member, const Placement& placement) {
  if (get_rel_relkind(member) == RELKIND_FOREIGN_TABLE ||
      get_rel_persistence(member) == RELPERSISTENCE_TEMP) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("\"%s\" cannot be part of a distributed or reference table", get_rel_name(member)),
            errdetail("The rows of a foreign or temporary table cannot be spread over nodes."),
            errhint("Use an ordinary table, or keep \"%s\" on the home node.", get_rel_name(root)));
  }
  const auto key = pg::map_to_span(for_member(root, member, placement).key,
                                   [&](AttrNumber column) { return catalog::key_column(member, column); });
  Relation table = table_open(member, AccessShareLock);
  for (Oid index : pg::each<Oid>(RelationGetIndexList(table))) check_index(index, key, true);
  table_close(table, NoLock);
}

}  // namespace

Placement placement_now(Oid relid) {
  const catalog::Table& table = catalog::table(relid);
  if (table.kind == TableKind::session) return {};
  return {table.kind, table.group->id,
          pg::map_to_span(table.key, [](const KeyColumn& column) { return column.attnum; })};
}

Placement for_member(Oid root, Oid member, Placement placement) {
  placement.key = pg::map_to_span(
      placement.key, [&](AttrNumber column) { return get_attnum(member, get_attname(root, column, false)); });
  return placement;
}

Placement inherited_placement(Oid parent, Oid child) {
  return for_member(parent, child, placement_now(parent));
}

bool hash_alike(Oid relid, std::span<const AttrNumber> key, Oid other,
                std::span<const AttrNumber> other_key) {
  return std::ranges::equal(key, other_key, [&](AttrNumber column, AttrNumber other_column) {
    const KeyColumn a = catalog::key_column(relid, column);
    const KeyColumn b = catalog::key_column(other, other_column);
    return a.hash_family == b.hash_family && a.collation == b.collation;
  });
}

void check_keys(Oid relid, const Placement& placement) {
  if (placement.kind == TableKind::home) return;
  for (Oid member : pg::each<Oid>(find_all_inheritors(relid, AccessShareLock, nullptr))) {
    check_member(relid, member, placement);
  }
}

void check_new_index(Oid index) {
  check_index(index, catalog::table(IndexGetRelation(index, false)).key, false);
}

}  // namespace colocate::ddl
