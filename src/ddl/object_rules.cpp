#include "colocate/ddl/object_rules.hpp"

#include "colocate/catalog/labels.hpp"
#include "colocate/catalog/store.hpp"
#include "colocate/catalog/token.hpp"
#include "colocate/ddl/command.hpp"
#include "colocate/ddl/key_rules.hpp"
#include "colocate/ddl/replication.hpp"
#include "colocate/pg/names.hpp"
#include "colocate/pg/scan.hpp"

extern "C" {
#include "catalog/pg_depend.h"
#include "catalog/pg_index.h"
#include "parser/parse_type.h"
}

namespace colocate::ddl {
namespace {

using catalog::Placement;
using catalog::TableKind;

const char* undistribute_hint(Oid relid) {
  return psprintf(
      "Run SELECT undistribute_table(%s) first, or give the table another key with alter_distributed_table.",
      quote_literal_cstr(pg::visible_name(relid)));
}

// A pending table's key counts too.
std::span<const AttrNumber> key_of(Oid relid) {
  return catalog::read_placement(relid).value_or(Placement{}).key;
}

void check_type_is_not_in_key(Oid type, const char* action) {
  for (Oid table : pg::each<Oid>(catalog::placed_tables())) {
    for (AttrNumber column : key_of(table)) {
      if (!catalog::contains_type(
              get_atttype(table, column), [](Oid part, Oid wanted) { return part == wanted; }, type))
        continue;
      ereport(
          ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("cannot %s of type %s", action, format_type_be(type)),
          errdetail("It would change where the rows of \"%s\" belong, which is distributed by column \"%s\".",
                    get_rel_name(table), get_attname(table, column, false)),
          errhint("%s", undistribute_hint(table)));
    }
  }
}

bool is_in_key(const ObjectAddress& column) {
  const std::span<const AttrNumber> key =
      column.objectSubId > 0 ? key_of(column.objectId) : std::span<const AttrNumber>{};
  return std::find(key.begin(), key.end(), column.objectSubId) != key.end();
}

void check_column_can_go(Oid relid, AttrNumber column) {
  if (is_in_key({RelationRelationId, relid, column})) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("cannot drop column \"%s\" of table \"%s\"", get_attname(relid, column, false),
                   get_rel_name(relid)),
            errdetail("The column is in the table's distribution key."),
            errhint("%s", undistribute_hint(relid)));
  }
  check_type_is_not_in_key(get_rel_type_id(relid), "drop an attribute");
}

void check_parent(Oid child, Oid parent, const List* parents) {
  const Placement placement = inherited_placement(parent, child);
  for (Oid other : pg::each<Oid>(parents)) {
    if (inherited_placement(other, child) == placement) continue;
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("table \"%s\" cannot inherit from both \"%s\" and \"%s\"", get_rel_name(child),
                   get_rel_name(other), get_rel_name(parent)),
            errdetail("A child's rows are placed as its parent's are, and these two are placed differently."),
            errhint("Give both parents the same placement and key."));
  }
  check_keys(child, placement);
}

// Only the root of a tree has a row in the metadata.
void on_inheritance_change(Oid child, Oid parent) {
  if (catalog::table(parent).kind == TableKind::session) return;
  const List* parents = catalog::parents_of(child, SnapshotSelf);
  if (list_member_oid(parents, parent)) {
    CommandCounterIncrement();
    check_parent(child, parent, parents);
    catalog::forget_table(child);
  } else if (parents == NIL && catalog::table(parent).kind != TableKind::home) {
    // The command must not end here: DETACH PARTITION goes on to look at the link that it has deleted.
    catalog::remember_table(child, inherited_placement(parent, child));
  }
  catalog::invalidate_tree(child);
  catalog::refresh_labels(lappend_oid(NIL, child));
  if (list_member_oid(parents, parent)) CommandCounterIncrement();
}

// Checks an index before it is built.
void on_new_relation(Oid relid) {
  bool constrains = false;
  const auto inspect = [&](const pg::Row& row) {
    const auto& index = row.as<FormData_pg_index>();
    constrains = (index.indisunique || index.indisexclusion) && !catalog::table(index.indrelid).key.empty();
  };
  pg::scan(IndexRelationId, IndexRelidIndexId, {pg::oid_is(Anum_pg_index_indexrelid, relid)}, inspect,
           SnapshotSelf);
  if (!constrains) return;
  CommandCounterIncrement();
  check_new_index(relid);
}

// ALTER TYPE ... CASCADE changes the tables of that type, where the key would go unchecked.
void check_typed_tables(const AlterTableStmt* alter) {
  const Oid type = get_rel_type_id(RangeVarGetRelid(alter->relation, NoLock, true));
  for (Oid table : pg::each<Oid>(OidIsValid(type) ? catalog::placed_tables() : NIL)) {
    bool is_of_type = false;
    pg::scan(RelationRelationId, ClassOidIndexId, {pg::oid_is(Anum_pg_class_oid, table)},
             [&](const pg::Row& row) { is_of_type = row.as<FormData_pg_class>().reloftype == type; });
    for (const AlterTableCmd* change : pg::each<AlterTableCmd>(is_of_type ? alter->cmds : NIL)) {
      if (change->subtype != AT_AlterColumnType ||
          !is_in_key({RelationRelationId, table, get_attnum(table, change->name)}))
        continue;
      ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
              errmsg("cannot alter attribute \"%s\" of type %s", change->name, format_type_be(type)),
              errdetail("It is in the distribution key of typed table \"%s\".", get_rel_name(table)),
              errhint("%s", undistribute_hint(table)));
    }
  }
}

void check_not_like_temporary(const CreateStmt* create) {
  for (Node* element : pg::each<Node>(create->tableElts)) {
    const auto* like = pg::try_cast<TableLikeClause>(element);
    const Oid model = like ? RangeVarGetRelid(like->relation, NoLock, true) : InvalidOid;
    if (!OidIsValid(model) || !isAnyTempNamespace(get_rel_namespace(model))) continue;
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("cannot create a permanent table like temporary table \"%s\"", get_rel_name(model)),
            errdetail("A temporary table exists on one node only."),
            errhint("Use CREATE TABLE %s AS TABLE %s WITH NO DATA.",
                    quote_identifier(create->relation->relname), pg::visible_name(model)));
  }
}

}  // namespace

void on_object_access(ObjectAccessType access, const ObjectAddress& object, const void* detail) {
  if (access == OAT_NAMESPACE_SEARCH || access == OAT_FUNCTION_EXECUTE || !catalog::active()) return;
  const bool is_relation = object.classId == RelationRelationId;
  // The metadata may be half gone by now: this is DROP EXTENSION.
  if (access == OAT_DROP &&
      (!OidIsValid(catalog::metadata_relation("catalog_table_pkey")) ||
       (is_relation && get_rel_namespace(object.objectId) == get_namespace_oid("colocate", true)))) {
    return;
  }
  note_change(access, object);
  if (access == OAT_DROP && is_relation) {
    if (object.objectSubId == 0) {
      catalog::forget_table(object.objectId);
    } else {
      check_column_can_go(object.objectId, static_cast<AttrNumber>(object.objectSubId));
    }
  } else if (access == OAT_POST_ALTER && object.classId == InheritsRelationId) {
    on_inheritance_change(object.objectId, static_cast<const ObjectAccessPostAlter*>(detail)->auxiliary_id);
  } else if (access == OAT_POST_ALTER && is_relation && is_in_key(object)) {
    CommandCounterIncrement();
    catalog::refresh_labels(lappend_oid(NIL, object.objectId));  // it may have a new name
    CommandCounterIncrement();
  } else if (access == OAT_POST_CREATE && is_relation && object.objectSubId == 0) {
    on_new_relation(object.objectId);
  } else if (access == OAT_POST_CREATE && object.classId == ConstraintRelationId) {
    check_new_constraint(object.objectId);
  }
}

void check_needs_nothing_temporary(const ObjectAddress& object) {
  const auto check = [&](const pg::Row& row) {
    const auto& dependency = row.as<FormData_pg_depend>();
    const ObjectAddress needed{dependency.refclassid, dependency.refobjid, 0};
    if (!is_objectclass_supported(needed.classId) || !isTempNamespace(get_object_namespace(&needed))) return;
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("%s cannot depend on temporary %s", getObjectDescription(&object, false),
                   getObjectDescription(&needed, false)),
            errdetail("A temporary object exists on one node only."),
            errhint("Make both objects permanent, or both temporary."));
  };
  pg::scan(
      DependRelationId, DependDependerIndexId,
      {pg::oid_is(Anum_pg_depend_classid, object.classId), pg::oid_is(Anum_pg_depend_objid, object.objectId)},
      check);
}

void check_statement(Node* statement) {
  if (const auto* alter = pg::try_cast<AlterTableStmt>(statement); alter && alter->objtype == OBJECT_TYPE) {
    check_typed_tables(alter);
  }
  if (const auto* alter = pg::try_cast<AlterEnumStmt>(statement); alter && alter->oldVal) {
    check_type_is_not_in_key(typenameTypeId(nullptr, makeTypeNameFromNameList(alter->typeName)),
                             "rename a value");
  }
  if (const auto* create = pg::try_cast<CreateStmt>(statement); create && !workers().empty())
    check_not_like_temporary(create);
}

}  // namespace colocate::ddl
