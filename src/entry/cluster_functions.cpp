// The SQL functions that watch the whole cluster, and that rotate its secret and mark its restore points.
#include "colocate/catalog/cache.hpp"
#include "colocate/pg/names.hpp"
#include "colocate/remote/directory.hpp"
#include "colocate/remote/report.hpp"
#include "colocate/remote/secret.hpp"
#include "colocate/remote/sql.hpp"

extern "C" {
#include "utils/pg_lsn.h"
}

using namespace colocate;

namespace {

void return_row(FunctionCallInfo call, std::array<Datum, 3> values, std::array<bool, 3> nulls = {}) {
  const auto* result = reinterpret_cast<ReturnSetInfo*>(call->resultinfo);
  tuplestore_putvalues(result->setResult, result->setDesc, values.data(), nulls.data());
}

Oid node_view_of(Oid type) {
  const Oid view = get_typ_typrelid(type);
  if (view == InvalidOid || get_rel_relkind(view) != RELKIND_VIEW ||
      !std::string_view(pg::qualified_name(view)).starts_with("colocate.node_")) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("%s is not one of colocate's node views", format_type_be(type)));
  }
  return view;
}

}  // namespace

COLOCATE_FUNCTION(from_each_node) {
  const Oid type = get_fn_expr_argtype(fcinfo->flinfo, 0);
  const char* query = psprintf("SELECT v::pg_catalog.text FROM %s v", pg::qualified_name(node_view_of(type)));
  InitMaterializedSRF(fcinfo, 0);
  for (const NodeId node : catalog::node_ids()) {
    const remote::Access access =
        node == catalog::this_node() ? remote::Access::read : remote::Access::detached;
    pg::Vector<remote::SqlResult> results;
    pgstat_clear_snapshot();
    ErrorData* error = remote::catch_in_subtransaction([&] {
      results = remote::run_sql({&node, 1}, access, remote::RunAs::caller, query);
    });
    if (error != nullptr) {
      if (error->sqlerrcode == ERRCODE_QUERY_CANCELED) ReThrowError(error);
      return_row(fcinfo, {Int32GetDatum(node), CStringGetTextDatum(error->message)}, {false, false, true});
      continue;
    }
    for (const auto& row : results[0].rows) {
      const Datum item = OidInputFunctionCall(F_RECORD_IN, const_cast<char*>(row[0]), type, -1);
      return_row(fcinfo, {Int32GetDatum(node), 0, item}, {false, true, false});
    }
  }
  return 0;
}

COLOCATE_FUNCTION(served_sessions) {
  InitMaterializedSRF(fcinfo, 0);
  for (const remote::Listing& listing : remote::listings()) {
    if (listing.pid == 0 || listing.database != MyDatabaseId) continue;
    return_row(fcinfo, {Int32GetDatum(listing.pid), Int32GetDatum(listing.session.node),
                        Int32GetDatum(listing.session.pid)});
  }
  return 0;
}

COLOCATE_FUNCTION(replace_secret) {
  PG_GETARG_BOOL(0) ? remote::begin_rotation() : remote::end_rotation();
  PG_RETURN_VOID();
}

// A distributed commit holds its coordinator's table of decisions from before it prepares until it has ended.
// With all those locked, recovery from the restore points finds each commit whole, absent, or decided and
// prepared.
COLOCATE_FUNCTION(create_restore_point) {
  using remote::RunAs;
  const auto nodes = catalog::node_ids();
  for (const NodeId node : nodes) {
    remote::run_sql({&node, 1}, remote::Access::keep, RunAs::superuser,
                    "LOCK colocate.decisions IN EXCLUSIVE MODE");
  }
  const auto points =
      remote::run_sql(nodes, remote::Access::keep, RunAs::superuser, "SELECT pg_create_restore_point($1)",
                      {text_to_cstring(PG_GETARG_TEXT_PP(0))});
  return DirectFunctionCall1(pg_lsn_in, CStringGetDatum(points[0].rows[0][0]));
}
