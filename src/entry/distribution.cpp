// The functions that give a table a placement.
#include "colocate/advisor/findings.hpp"
#include "colocate/entry/placement_call.hpp"
#include "colocate/pg/names.hpp"
#include "colocate/relocate/neighbours.hpp"
#include "colocate/relocate/operation.hpp"
#include "colocate/relocate/table_plans.hpp"
#include "colocate/remote/sql.hpp"

namespace colocate::entry {
namespace {

using catalog::TableKind;
using relocate::Form;
using relocate::GroupWish;

template <class Plan>
Datum place(Oid relid, Form form, const char* verb, const Plan& plan) {
  relocate::check_placeable(relid);
  advisor::report_findings(relocate::perform(form, psprintf("%s %s", verb, pg::visible_name(relid)), plan));
  PG_RETURN_VOID();
}

GroupWish wish_for(const char* colocate_with, std::optional<int> shard_count, const char* zone = nullptr) {
  GroupWish wish{.shard_count = shard_count, .zone = zone};
  if (pg_strcasecmp(colocate_with, "none") == 0) {
    wish.with = GroupWish::With::none;
  } else if (pg_strcasecmp(colocate_with, "default") != 0) {
    wish.with = GroupWish::With::table;
    wish.table = DatumGetObjectId(DirectFunctionCall1(regclassin, CStringGetDatum(colocate_with)));
    relocate::check_owner(wish.table);
  }
  return wish;
}

void check_not_distributed(Oid relid) {
  if (catalog::table(relid).kind != TableKind::distributed) return;
  ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
          errmsg("table \"%s\" is already distributed", get_rel_name(relid)),
          errhint("Change its key or group with alter_distributed_table."));
}

Datum create_distributed(Arguments arguments, Form form) {
  const Oid relid = arguments.table();
  if (const char* type = arguments.string(2, "hash"); strcmp(type, "hash") != 0) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("distribution type \"%s\" is not supported", type),
            errhint("Distribute by hash, and partition the table by range if you need to."));
  }
  return place(relid, form, "distribute", [&] {
    check_not_distributed(relid);
    return relocate::plan_distribute(relid, relocate::parse_key(relid, arguments.string(1)),
                                     wish_for(arguments.string(3, "default"), arguments.integer(4)));
  });
}

}  // namespace

COLOCATE_HOME_FUNCTION(create_distributed_table) { return create_distributed(arguments, Form::blocking); }

COLOCATE_HOME_FUNCTION(create_distributed_table_concurrently) {
  return create_distributed(arguments, Form::online);
}

COLOCATE_HOME_FUNCTION(distribute) {
  const Oid relid = arguments.table();
  if (const char* zone = arguments.string(4))
    remote::run_sql_here("SELECT pg_catalog.pg_advisory_xact_lock_shared(colocate.zone_lock($1))", {zone});
  return place(relid, Form::online_if_big, "distribute", [&] {
    return relocate::plan_distribute(
        relid, relocate::parse_key(relid, arguments.string(1)),
        wish_for(arguments.string(2, "default"), arguments.integer(3), arguments.string(4)));
  });
}

COLOCATE_HOME_FUNCTION(alter_distributed_table) {
  const Oid relid = arguments.table();
  if (!arguments.given(1) && !arguments.given(2) && !arguments.given(3)) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("there is nothing to alter"),
            errhint("Give distribution_column, shard_count or colocate_with."));
  }
  return place(relid, Form::online_if_big, "redistribute", [&] {
    relocate::Alteration alteration{.shard_count = arguments.integer(2), .whole_group = arguments.flag(4)};
    if (arguments.given(1)) alteration.key = relocate::parse_key(relid, arguments.string(1));
    if (arguments.given(3)) alteration.group = wish_for(arguments.string(3), std::nullopt);
    return relocate::plan_alter(relid, alteration);
  });
}

COLOCATE_HOME_FUNCTION(create_reference_table) {
  const Oid relid = arguments.table();
  return place(relid, Form::online_if_big, "replicate", [&] { return relocate::plan_reference(relid); });
}

COLOCATE_HOME_FUNCTION(undistribute_table) {
  const Oid relid = arguments.table();
  return place(relid, Form::online_if_big, "undistribute", [&] {
    if (!catalog::read_placement(relid)) {
      ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
              errmsg("table \"%s\" is not distributed", get_rel_name(relid)));
    }
    return relocate::plan_undistribute(relid, arguments.flag(1).value_or(false));
  });
}

}  // namespace colocate::entry
