// VACUUM, the CONCURRENTLY commands and their kin commit on their own, so each node runs them separately.
#pragma once

#include "colocate/pg/utility.hpp"

namespace colocate::ddl {

// Refuses a REINDEX that would make an index valid although some node lacks it.
void check_reindex_is_complete(Node* statement);

bool runs_outside_transaction(const pg::Utility& utility);

void run_outside_transaction(const pg::Utility& utility);

}  // namespace colocate::ddl
