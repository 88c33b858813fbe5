// run_command_on_workers.
#pragma once

#include "colocate/core/placement_map.hpp"
#include "colocate/pg/memory.hpp"

namespace colocate::ddl {

struct CommandOutcome {
  NodeId node;
  bool success;
  const char* result;  // the one value that it gave, or its command tag, or its error
};

// Runs SQL on each worker as a client connected there would, in a transaction of its own.
pg::Vector<CommandOutcome> run_on_workers(const char* sql, bool parallel);

}  // namespace colocate::ddl
