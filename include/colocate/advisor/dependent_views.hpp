// Views that rely on a key which the plan replaces. PostgreSQL ties a view that groups by a primary key alone
// to that key, and a view that joins by it alone would be refused once the tables are distributed.
#pragma once

#include "colocate/core/design_plan.hpp"

namespace colocate::advisor {

// Their new definitions, which belong to the current memory context.
const std::vector<core::design::DependentView>& redefine_views(const core::design::Design& design,
                                                               const core::design::TenantColumns& columns);

}  // namespace colocate::advisor
