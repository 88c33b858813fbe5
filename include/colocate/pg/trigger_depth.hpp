// What pg_trigger_depth() returns, which PostgreSQL keeps to itself.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::pg {

int trigger_depth();

// Runs `work` as if inside at least `depth` triggers.
void at_trigger_depth(int depth, const std::function<void()>& work);

}  // namespace colocate::pg
