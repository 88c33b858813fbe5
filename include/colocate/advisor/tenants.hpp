// Tenants as the statistics name and measure them.
#pragma once

#include "colocate/executor/statement.hpp"
#include "colocate/pg/result_set.hpp"

namespace colocate::advisor {

using TypedValue = executor::Summary::KeyPart;

// One value as text, empty for NULL; several in the form of a row.
const char* tenant_text(std::span<const TypedValue> key);

// Adds a row for each tenant in a sample of about `pages` pages of the table, read as the caller.
void sample_tenants(Oid relid, int pages, pg::ResultSet& result);

}  // namespace colocate::advisor
