#include "colocate/ddl/declarations.hpp"

#include "colocate/catalog/labels.hpp"
#include "colocate/catalog/store.hpp"
#include "colocate/ddl/key_rules.hpp"
#include "colocate/ddl/scope.hpp"
#include "colocate/ddl/table_rows.hpp"
#include "colocate/pg/names.hpp"
#include "colocate/remote/sql.hpp"

extern "C" {
#include "commands/seclabel.h"
#include "commands/tablecmds.h"
}

namespace colocate::ddl {
namespace {

void call(const char* sql, std::initializer_list<const char*> parameters) {
  remote::run_sql({&kHomeNode, 1}, remote::Access::write, remote::RunAs::caller, sql, parameters);
}

List* take_options(const List* options, Declaration& declaration) {
  List* others = NIL;
  for (DefElem* option : pg::each<DefElem>(options)) {
    const std::string_view name = option->defname;
    if (option->defnamespace == nullptr || strcmp(option->defnamespace, "colocate") != 0) {
      others = lappend(others, option);
    } else if (name == "zone" || name == "key") {
      (name == "zone" ? declaration.zone : declaration.key) = defGetString(option);
    } else {
      ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
              errmsg("unrecognized parameter \"colocate.%s\"", option->defname),
              errhint("The parameters are colocate.zone and colocate.key."));
    }
  }
  return others;
}

void check_resets_no_placement(const List* options) {
  for (const DefElem* option : pg::each<DefElem>(options)) {
    if (option->defnamespace == nullptr || strcmp(option->defnamespace, "colocate") != 0) continue;
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg("a table's placement cannot be reset"),
            errhint("Set another zone or key, or call undistribute_table."));
  }
}

void place(Oid relid, const Declaration& declaration) {
  const char* sql = "SELECT colocate.set_zone($1::pg_catalog.oid, $2::pg_catalog.text, $3::pg_catalog.text)";
  const auto run = catalog::this_node() == kHomeNode ? call : remote::run_sql_here;
  run(sql, {pg::to_text(relid), declaration.zone, declaration.key});
}

bool is_distributed_schema(Oid schema) {
  const ObjectAddress address{NamespaceRelationId, schema, 0};
  return GetSecurityLabel(&address, kSchemaLabel) != nullptr;
}

bool is_root_table(Oid relid) {
  const char kind = get_rel_relkind(relid);
  return (kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE) && catalog::parents_of(relid) == NIL;
}

Oid owned_table(const RangeVar* name, bool missing_ok) {
  return RangeVarGetRelidExtended(name, AccessShareLock, missing_ok ? RVR_MISSING_OK : 0,
                                  RangeVarCallbackOwnsRelation, nullptr);
}

catalog::Placement owned_placement(Oid relid) {
  const std::optional<catalog::Placement> placement = catalog::read_placement(relid);
  if (!placement)
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("table %s is not distributed", pg::visible_name(relid)));
  owned_table(makeRangeVar(get_namespace_name(get_rel_namespace(relid)), get_rel_name(relid), -1), false);
  return *placement;
}

bool is_alone(const catalog::Placement& placement) {
  return placement.group != catalog::kHomeGroup && list_length(catalog::tables_in(placement.group, 2)) == 1;
}

}  // namespace

Declaration take_declaration(Node* statement) {
  Declaration declaration;
  if (auto* create = pg::try_cast<CreateStmt>(statement)) {
    create->options = take_options(create->options, declaration);
  } else if (CreateTableAsStmt* query = table_creating_query(statement)) {
    query->into->options = take_options(query->into->options, declaration);
  } else if (const auto* alter = pg::try_cast<AlterTableStmt>(statement)) {
    for (AlterTableCmd* change : pg::each<AlterTableCmd>(alter->cmds)) {
      if (change->subtype == AT_ResetRelOptions) check_resets_no_placement(pg::node_cast<List>(change->def));
      if (change->subtype == AT_SetRelOptions)
        change->def = pg::as_node(take_options(pg::node_cast<List>(change->def), declaration));
    }
  }
  return declaration;
}

bool is_only_declaration(const Node* statement) {
  if (const auto* label = pg::try_cast<SecLabelStmt>(statement)) {
    return label->objtype == OBJECT_TABLE && label->provider &&
           strcmp(label->provider, catalog::kPlacementLabel) == 0;
  }
  return pg::is<AlterTableStmt>(statement) && take_declaration(pg::copy(statement));
}

void run_declaration(Node* statement) {
  if (const auto* label = pg::try_cast<SecLabelStmt>(statement)) {
    const Oid relid = owned_table(makeRangeVarFromNameList(pg::node_cast<List>(label->object)), false);
    call("SELECT colocate.restore_placement($1::pg_catalog.oid, $2::pg_catalog.jsonb)",
         {pg::to_text(relid), label->label});
    return;
  }
  auto* alter = pg::copy(pg::node_cast<AlterTableStmt>(statement));
  const Declaration declaration = take_declaration(pg::as_node(alter));
  if (list_length(alter->cmds) > 1 || pg::nth<AlterTableCmd>(alter->cmds, 0)->def != nullptr) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("a change of placement cannot be combined with other changes"),
            errhint("Set colocate.zone and colocate.key in an ALTER TABLE of their own."));
  }
  if (const Oid relid = owned_table(alter->relation, alter->missing_ok); OidIsValid(relid)) {
    UnlockRelationOid(relid, AccessShareLock);  // the rows may move in another process
    place(relid, declaration);
  }
}

Oid table_changing_schema(const Node* statement) {
  const auto* move = pg::try_cast<AlterObjectSchemaStmt>(statement);
  return move && move->relation ? RangeVarGetRelid(move->relation, NoLock, true) : InvalidOid;
}

void place_new_relation(Oid relid, const Declaration& declaration) {
  if (declaration) {
    place(relid, declaration);
  } else if (is_root_table(relid) && is_distributed_schema(get_rel_namespace(relid))) {
    call("SELECT colocate.join_schema($1::pg_catalog.oid)", {pg::to_text(relid)});
  }
}

void place_moved_table(Oid relid, Oid old_schema) {
  if (!is_root_table(relid) || get_rel_namespace(relid) == old_schema) return;
  if (is_distributed_schema(old_schema) && !is_distributed_schema(get_rel_namespace(relid)) &&
      catalog::read_placement(relid)) {
    call("SELECT colocate.undistribute($1::pg_catalog.oid)", {pg::to_text(relid)});
  }
  place_new_relation(relid, {});
}

void place_new_schema(Oid schema) {
  if (distribute_new_schemas)
    call("SELECT colocate.distribute_schema($1::pg_catalog.oid)", {pg::to_text(schema)});
}

void set_table_zone(Oid relid, const char* zone) {
  catalog::Placement placement = owned_placement(relid);
  const std::optional<catalog::Zone> settings = catalog::read_zone(zone);
  const bool is_reference = placement.kind == catalog::TableKind::reference;
  if (!settings || settings->replicas.has_value() == is_reference || !(is_reference || is_alone(placement))) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("cannot put table \"%s\" in zone \"%s\" where it is", get_rel_name(relid), zone),
            errhint("Use colocate.set_zone."));
  }
  placement.zone = zone;
  if (is_reference) return catalog::set_placement(relid, placement);
  catalog::change_metadata("UPDATE colocate.catalog_group SET zone_name = $2::text WHERE group_id = $1::int",
                           {pg::to_text(placement.group), zone});
}

void finish_restore(Oid relid, const char* group_name, bool open, bool pending) {
  catalog::Placement placement = owned_placement(relid);
  if (is_alone(placement)) {
    catalog::change_metadata(
        "UPDATE colocate.catalog_group SET name = $2::uuid, open = $3::boolean WHERE group_id = $1::int",
        {pg::to_text(placement.group), group_name, open ? "t" : "f"});
  }
  if (!pending || placement.pending) return;
  const pg::Vector<int64> rows = count_rows(catalog::node_ids(), relid);
  if (std::accumulate(rows.begin(), rows.end(), int64{0}) > 0) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("cannot restore table \"%s\" as pending, because it has rows", get_rel_name(relid)));
  }
  placement.pending = true;
  catalog::set_placement(relid, placement);
  for (const ForeignKey& key : foreign_keys_of(relid)) check_new_constraint(key.constraint);
}

}  // namespace colocate::ddl
