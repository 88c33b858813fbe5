// Checking that the cluster is as its metadata says.
#pragma once

#include "colocate/pg/result_set.hpp"

namespace colocate::relocate {

// Adds a row for each problem: (problem, object, node_id, detail). Covers the tables that the current user
// owns, or only `table`; schemas and metadata are compared for a superuser.
void verify(Oid table, pg::ResultSet& result);

}  // namespace colocate::relocate
