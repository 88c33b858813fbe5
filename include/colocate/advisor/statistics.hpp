// The counters of all nodes, as rows. Each node leaves out what the caller may not see: other users'
// statement texts and tenants, unless the caller has their privileges or those of pg_read_all_stats.
#pragma once

#include "colocate/pg/result_set.hpp"

namespace colocate::advisor {

void list_statements(pg::ResultSet& result);
void list_tenants(pg::ResultSet& result);
void list_nodes(pg::ResultSet& result);
void reset_statistics();

}  // namespace colocate::advisor
