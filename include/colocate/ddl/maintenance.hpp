// VACUUM, the CONCURRENTLY commands and their kin commit on their own, so each node runs them separately.
#pragma once

#include "colocate/pg/utility.hpp"

namespace colocate::ddl {

bool runs_outside_transaction(const pg::Utility& utility);

void run_outside_transaction(const pg::Utility& utility);

}  // namespace colocate::ddl
