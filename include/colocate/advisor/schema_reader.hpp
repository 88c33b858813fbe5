// The database's catalogs as a core::design::Schema. Results belong to the current memory context.
#pragma once

#include "colocate/core/design.hpp"
#include "colocate/pg/postgres.hpp"

namespace colocate::advisor {

// The design of all tables that have a placement or a foreign key at either end. `root` may be InvalidOid.
const core::design::Design& read_design(Oid root);

// Enough of the design to judge `tables`, at a cost that does not grow with the rest of the schema.
const core::design::Design& read_design_around(std::span<const Oid> tables);

// Runs `work` with only pg_catalog on the search path, so that the SQL it prints names every schema.
template <class Work>
void with_qualified_names(Work&& work) {
  const int level = NewGUCNestLevel();
  set_config_option("search_path", "pg_catalog", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
  work();
  AtEOXact_GUC(true, level);
}

}  // namespace colocate::advisor
