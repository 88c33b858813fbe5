// Trying a distribution key on the statements that a database has run.
#pragma once

#include "colocate/pg/result_set.hpp"

namespace colocate::advisor {

// Adds a row for each of the `top` statements in pg_stat_statements, by time, that read or write a table.
void evaluate_key(Oid root, int top, pg::ResultSet& result);

}  // namespace colocate::advisor
