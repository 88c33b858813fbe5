// Takes the values out of a statement, so that statements that differ only in them share a plan.
#pragma once

#include "colocate/pg/query.hpp"

namespace colocate::planner {

struct Extracted {
  List* arguments;  // what $1 and up stand for: constants, the statement's own parameters, or expressions
  uint64 hash;      // of what remains
};

// Rewrites `query` in place. Only values that are compared or stored become parameters: a constant inside an
// expression on a column stays, so that it still matches an index or GROUP BY.
Extracted extract_literals(Query* query);

}  // namespace colocate::planner
