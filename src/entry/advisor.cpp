// The settings and SQL functions of the design check and the workload statistics.
#include "colocate/advisor/findings.hpp"
#include "colocate/entry/install.hpp"
#include "colocate/pg/boundary.hpp"

namespace colocate::entry {

void install_advisor() {
  DefineCustomBoolVariable(
      "colocate.report_design_findings",
      "Makes the distribution functions report the design check's findings for their tables.", nullptr,
      &advisor::report_design_findings, true, PGC_USERSET, 0, nullptr, nullptr, nullptr);
  DefineCustomIntVariable("colocate.large_table_size",
                          "The size above which the design check warns of a home-node or reference table.",
                          nullptr, &advisor::large_table_megabytes, 1024, 0, INT_MAX, PGC_USERSET,
                          GUC_UNIT_MB, nullptr, nullptr, nullptr);
}

COLOCATE_FUNCTION(design_check) {
  pg::ResultSet result(fcinfo);
  advisor::check_design(PG_ARGISNULL(0) ? InvalidOid : PG_GETARG_OID(0), result);
  return 0;
}

COLOCATE_FUNCTION(plan_distribution) {
  pg::ResultSet result(fcinfo);
  advisor::plan_distribution(PG_ARGISNULL(0) ? InvalidOid : PG_GETARG_OID(0), result);
  return 0;
}

}  // namespace colocate::entry
