// Finding or naming the column in which a table holds its tenant.
#pragma once

#include "colocate/core/design.hpp"

namespace colocate::core::design {

// What other tables would call this key column: tenant.id is tenant_id.
std::string tenant_name(const Table& table, const Column& column);

// The column of `table` for `column` of its parent's key, which comes from column `anchor_key` of `anchor`.
size_t find_or_add_column(Table& table, Column column, const Table& anchor, size_t anchor_key);

}  // namespace colocate::core::design
