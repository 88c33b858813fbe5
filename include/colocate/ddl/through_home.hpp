// DDL that a worker coordinates.
#pragma once

#include "colocate/pg/utility.hpp"

namespace colocate::ddl {

// Has the home node run the statement as its own, which brings it back to this node like any other.
void run_through_home(const pg::Utility& utility);

}  // namespace colocate::ddl
