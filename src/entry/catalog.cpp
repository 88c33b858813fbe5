// The metadata's hooks and SQL-callable functions.
#include "colocate/catalog/store.hpp"
#include "colocate/entry/install.hpp"
#include "colocate/pg/boundary.hpp"
#include "colocate/pg/names.hpp"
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

COLOCATE_FUNCTION(metadata_changed) {
  if (!CALLED_AS_TRIGGER(fcinfo)) elog(ERROR, "not called as a trigger");
  catalog::invalidate_for(*reinterpret_cast<TriggerData*>(fcinfo->context));
  return PointerGetDatum(nullptr);
}

}  // namespace colocate::entry
