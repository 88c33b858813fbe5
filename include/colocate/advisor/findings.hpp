// The design check and the distribution plan for this database.
#pragma once

#include "colocate/core/design_check.hpp"
#include "colocate/pg/result_set.hpp"

namespace colocate::advisor {

extern bool report_design_findings;
extern int large_table_megabytes;

// Adds the rows of colocate.design_check. `root` may be InvalidOid.
void check_design(Oid root, pg::ResultSet& result);

// Adds the rows of colocate.plan_distribution.
void plan_distribution(Oid root, pg::ResultSet& result);

// Raises a notice for each error and warning that the check has for these tables.
void report_findings(std::span<const Oid> tables);

void add_finding(pg::ResultSet& result, const core::design::Finding& finding, Oid table);

}  // namespace colocate::advisor
