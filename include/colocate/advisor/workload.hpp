// The workload check for this database.
#pragma once

#include "colocate/pg/result_set.hpp"

namespace colocate::advisor {

// Adds the rows of colocate.workload_check, from the statistics and samples that the caller may see.
void check_workload(pg::ResultSet& result);

}  // namespace colocate::advisor
