// Views that select a table's columns while grouping by its primary key alone. PostgreSQL ties such a view to
// the key, which then cannot be replaced.
#pragma once

#include "colocate/core/design_plan.hpp"

namespace colocate::advisor {

// Those that depend on a primary key that the plan replaces. They belong to the current memory context.
const std::vector<core::design::DependentView>& find_grouped_views(const core::design::Design& design);

}  // namespace colocate::advisor
