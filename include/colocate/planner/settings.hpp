// The planner's settings.
#pragma once

#include "colocate/core/join_costs.hpp"

namespace colocate::planner {

inline bool enable_repartition_joins = false;
inline bool citus_enable_repartition_joins = false;  // either one allows them
inline int forced_join_strategy = static_cast<int>(core::JoinStrategy::automatic);

}  // namespace colocate::planner
