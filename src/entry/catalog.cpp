// The metadata's hooks and SQL-callable functions.
#include "colocate/catalog/store.hpp"
#include "colocate/entry/install.hpp"
#include "colocate/pg/boundary.hpp"
#include "colocate/pg/names.hpp"
#include "colocate/pg/result_set.hpp"
#include "colocate/remote/sql.hpp"

namespace colocate::entry {

void install_catalog() {
  catalog::install_cache();
  catalog::set_broadcast([](const char* sql, std::initializer_list<const char*> parameters) {
    remote::run_sql(catalog::node_ids(), remote::Access::write, remote::RunAs::superuser, sql, parameters);
  });
}

COLOCATE_FUNCTION(change_metadata) {
  if (!superuser())
    ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
            errmsg("must be superuser to change nodes and zones"));
  catalog::change_metadata(pg::value_text(TEXTOID, fcinfo->args[0]),
                           {pg::value_text(JSONBOID, fcinfo->args[1])});
  PG_RETURN_VOID();
}

COLOCATE_FUNCTION(changing_metadata) { PG_RETURN_BOOL(catalog::changing_metadata()); }

COLOCATE_FUNCTION(estimated_rows) {
  // The home node's statistics describe whole tables, so it goes by its own counters.
  constexpr char kQuery[] =
      "SELECT zone_name, sum(CASE WHEN c.reltuples < 0 OR self.node_id = 0 THEN "
      "pg_stat_get_live_tuples(c.oid) ELSE c.reltuples END)::bigint "
      "FROM colocate.catalog_self self, colocate.tables t, "
      "     LATERAL (SELECT relid FROM pg_partition_tree(t.table_name) UNION SELECT t.table_name) tree "
      "JOIN pg_class c ON c.oid = tree.relid AND c.relkind = 'r' WHERE zone_name IS NOT NULL GROUP BY "
      "zone_name";
  pg::ResultSet rows(fcinfo);
  for (const auto& result :
       remote::run_sql(catalog::node_ids(), remote::Access::read, remote::RunAs::superuser, kQuery)) {
    for (const auto& row : result.rows) {
      rows.add({pg::not_null(Int32GetDatum(result.node)), pg::text_or_null(row[0]),
                pg::not_null(Int64GetDatum(pg_strtoint64(row[1])))});
    }
  }
  PG_RETURN_VOID();
}

COLOCATE_FUNCTION(metadata_changed) {
  if (!CALLED_AS_TRIGGER(fcinfo)) elog(ERROR, "not called as a trigger");
  catalog::invalidate_for(*reinterpret_cast<TriggerData*>(fcinfo->context));
  return PointerGetDatum(nullptr);
}

}  // namespace colocate::entry
