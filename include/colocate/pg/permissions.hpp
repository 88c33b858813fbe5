// The privileges that a query needs, which PostgreSQL keeps with its range table.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::pg {

// Makes the plan pass for one of `query`: it gives the same command tag, locks the relations of all the
// query's levels and checks its privileges.
void stand_for(PlannedStmt* plan, const Query* query);

// Drops the entries that remain of views, which serve only to check privileges.
void remove_view_entries(Query* query);

// Forgets the privileges for entries that this level no longer has.
void keep_used_permissions(Query* query);

}  // namespace colocate::pg
