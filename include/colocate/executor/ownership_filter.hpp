// While rows move, a node holds some that it does not own.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::executor {

// Makes every scan in a query over this node's own rows skip those rows. Does nothing to tables at rest.
void add_ownership_filter(Query* query);

}  // namespace colocate::executor
