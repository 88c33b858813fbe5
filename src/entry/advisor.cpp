// The settings and SQL functions of the design check and the workload statistics.
#include "colocate/advisor/counters.hpp"
#include "colocate/advisor/evaluate_key.hpp"
#include "colocate/advisor/findings.hpp"
#include "colocate/advisor/statistics.hpp"
#include "colocate/advisor/tenants.hpp"
#include "colocate/advisor/workload.hpp"
#include "colocate/entry/install.hpp"
#include "colocate/pg/boundary.hpp"

namespace colocate::entry {
namespace {

Oid root_argument(FunctionCallInfo fcinfo) { return PG_ARGISNULL(0) ? InvalidOid : PG_GETARG_OID(0); }

}  // namespace

void install_advisor() {
  DefineCustomBoolVariable(
      "colocate.report_design_findings",
      "Makes the distribution functions report the design check's findings for their tables.", nullptr,
      &advisor::report_design_findings, true, PGC_USERSET, 0, nullptr, nullptr, nullptr);
  DefineCustomIntVariable("colocate.large_table_size",
                          "The size above which the design check warns of a home-node or reference table.",
                          nullptr, &advisor::large_table_megabytes, 1024, 0, INT_MAX, PGC_USERSET,
                          GUC_UNIT_MB, nullptr, nullptr, nullptr);
  DefineCustomBoolVariable("colocate.track_statistics", "Counts statements by shape, tenant and node.",
                           nullptr, &advisor::track_statistics, true, PGC_SUSET, 0, nullptr, nullptr,
                           nullptr);
}

COLOCATE_FUNCTION(design_check) {
  pg::ResultSet result(fcinfo);
  advisor::check_design(root_argument(fcinfo), result);
  return 0;
}

COLOCATE_FUNCTION(plan_distribution) {
  pg::ResultSet result(fcinfo);
  advisor::plan_distribution(root_argument(fcinfo), result);
  return 0;
}

COLOCATE_FUNCTION(evaluate_key) {
  pg::ResultSet result(fcinfo);
  advisor::evaluate_key(root_argument(fcinfo), PG_ARGISNULL(1) ? INT_MAX : PG_GETARG_INT32(1), result);
  return 0;
}

COLOCATE_FUNCTION(workload_check) {
  pg::ResultSet result(fcinfo);
  advisor::check_workload(result);
  return 0;
}

COLOCATE_FUNCTION(sample_table) {
  pg::ResultSet result(fcinfo);
  advisor::sample_tenants(PG_GETARG_OID(0), PG_GETARG_INT32(1), result);
  return 0;
}

COLOCATE_FUNCTION(statement_counters) {
  pg::ResultSet result(fcinfo);
  advisor::list_statements(result);
  return 0;
}

COLOCATE_FUNCTION(tenant_counters) {
  pg::ResultSet result(fcinfo);
  advisor::list_tenants(result);
  return 0;
}

COLOCATE_FUNCTION(node_counters) {
  pg::ResultSet result(fcinfo);
  advisor::list_nodes(result);
  return 0;
}

COLOCATE_FUNCTION(stat_reset) {
  advisor::reset_statistics();
  PG_RETURN_VOID();
}

}  // namespace colocate::entry
