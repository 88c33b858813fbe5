// The hooks that replicate DDL, and the functions that manage nodes.
#include "colocate/catalog/cache.hpp"
#include "colocate/catalog/labels.hpp"
#include "colocate/ddl/command.hpp"
#include "colocate/ddl/declarations.hpp"
#include "colocate/ddl/nodes.hpp"
#include "colocate/ddl/object_rules.hpp"
#include "colocate/ddl/replication.hpp"
#include "colocate/ddl/worker_commands.hpp"
#include "colocate/entry/arguments.hpp"
#include "colocate/entry/install.hpp"
#include "colocate/entry/steps.hpp"
#include "colocate/pg/boundary.hpp"
#include "colocate/pg/names.hpp"
#include "colocate/pg/result_set.hpp"

extern "C" {
#include "commands/seclabel.h"
}

namespace colocate::entry {
namespace {

object_access_hook_type next_object_access = nullptr;

void object_access(ObjectAccessType access, Oid catalog, Oid object, int part, void* detail) {
  if (next_object_access) next_object_access(access, catalog, object, part, detail);
  pg::boundary([&] { ddl::on_object_access(access, {catalog, object, part}, detail); });
}

// The DDL hook takes the labels that mean something, except under pg_upgrade, which brings the metadata too.
void check_placement_label(const ObjectAddress* /*object*/, const char* /*label*/) {
  if (IsBinaryUpgrade) return;
  ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg("cannot restore this placement label"),
          errdetail("Such labels are for permanent tables, in a database that has the colocate extension."),
          errhint("Run CREATE EXTENSION colocate, or restore with --no-security-labels."));
}

void check_schema_label(const ObjectAddress* object, const char* label) {
  if (object->classId != NamespaceRelationId || (label != nullptr && strcmp(label, "distributed") != 0)) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("this is not a distributed schema's label"), errhint("Use citus_schema_distribute."));
  }
  const std::string_view name = get_namespace_name(object->objectId);
  if (name == "public" || name == "colocate" || name == "information_schema" || name.starts_with("pg_")) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("cannot distribute schema \"%s\"", get_namespace_name(object->objectId)),
            errhint("Put the tables in a schema of their own."));
  }
}

// An argument of any type, in its text form.
const char* argument_text(FunctionCallInfo fcinfo, int position, Oid type) {
  return pg::value_text(type, fcinfo->args[position]);
}

}  // namespace

void start_after_truncate(QueryDesc* query, int eflags, ExecutorStart_hook_type next) {
  ddl::catch_up_with_truncate();
  next(query, eflags);
}

void install_ddl() {
  next_object_access = std::exchange(object_access_hook, object_access);
  register_label_provider(catalog::kPlacementLabel, check_placement_label);
  register_label_provider(ddl::kSchemaLabel, check_schema_label);
  // Both names share the variable, so the one that was set last counts.
  for (const char* name : {"colocate.distribute_new_schemas", "citus.enable_schema_based_sharding"}) {
    DefineCustomBoolVariable(name, "Whether CREATE SCHEMA makes a distributed schema.", nullptr,
                             &ddl::distribute_new_schemas, false, PGC_USERSET, 0, nullptr, nullptr, nullptr);
  }
}

COLOCATE_FUNCTION(add_node) {
  PG_RETURN_INT32(ddl::add_node(argument_text(fcinfo, 0, TEXTOID), PG_GETARG_INT32(1),
                                argument_text(fcinfo, 2, TEXTARRAYOID)));
}

COLOCATE_FUNCTION(remove_node) {
  ddl::remove_node(PG_GETARG_INT32(0));
  PG_RETURN_VOID();
}

COLOCATE_FUNCTION(set_node_addresses) {
  ddl::set_node_addresses(PG_GETARG_INT32(0), argument_text(fcinfo, 1, TEXTARRAYOID),
                          argument_text(fcinfo, 2, INT4ARRAYOID));
  PG_RETURN_VOID();
}

COLOCATE_FUNCTION(run_command_on_workers) {
  pg::ResultSet rows(fcinfo);
  for (const ddl::CommandOutcome& outcome :
       ddl::run_on_workers(argument_text(fcinfo, 0, TEXTOID), PG_GETARG_BOOL(1))) {
    const catalog::NodeInfo& node = catalog::node(outcome.node);
    rows.add({pg::text_or_null({node.host, strcspn(node.host, ",")}),
              pg::not_null(Int32GetDatum(static_cast<int32>(strtol(node.port, nullptr, 10)))),
              pg::not_null(BoolGetDatum(outcome.success)),
              pg::not_null(CStringGetTextDatum(outcome.result))});
  }
  PG_RETURN_VOID();
}

COLOCATE_FUNCTION(set_table_zone) {
  ddl::set_table_zone(PG_GETARG_OID(0), argument_text(fcinfo, 1, TEXTOID));
  PG_RETURN_VOID();
}

COLOCATE_FUNCTION(finish_restore) {
  const Arguments arguments{fcinfo};
  ddl::finish_restore(arguments.table(), argument_text(fcinfo, 1, UUIDOID), arguments.flag(2).value_or(false),
                      arguments.flag(3).value_or(false));
  PG_RETURN_VOID();
}

COLOCATE_FUNCTION(added_value) {
  const NullableDatum value =
      ddl::followed_first_value(PG_GETARG_INT32(0), get_fn_expr_rettype(fcinfo->flinfo));
  fcinfo->isnull = value.isnull;
  return value.value;
}

COLOCATE_FUNCTION(copy_roles) {
  ddl::copy_roles_to_workers();
  PG_RETURN_VOID();
}

}  // namespace colocate::entry
