// DDL that a worker coordinates.
#pragma once

#include "colocate/ddl/command.hpp"

namespace colocate::ddl {

// The statement for other nodes. If a worker sent it, the tree lacks that worker's local items but the text
// still has them.
Command command_for(const pg::Utility& utility);

// Has the home node run the statement as its own, which brings it back to this node like any other.
void run_through_home(const pg::Utility& utility);

}  // namespace colocate::ddl
