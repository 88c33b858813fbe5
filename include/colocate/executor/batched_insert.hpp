// An INSERT of many rows stores them a page at a time, as COPY does, where nothing can tell the difference.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::executor {

// Call between ExecutorStart and ExecutorRun. No volatile function that uses tables may be in the
// statement, since it would expect to see the rows before its own.
void batch_inserts(QueryDesc* statement);

}  // namespace colocate::executor
