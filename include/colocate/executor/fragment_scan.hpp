// The custom scan that runs a fragment. make_scan_node, in plan.hpp, makes its plan node.
#pragma once

#include "colocate/executor/plan.hpp"

namespace colocate::executor {

// Null for a custom scan of another kind.
const Scan* scan_of(const CustomScan* node);

}  // namespace colocate::executor
