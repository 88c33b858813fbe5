#include "colocate/core/workload_check.hpp"

#include <cmath>

#include "colocate/core/design_sql.hpp"

namespace colocate::core::design {
namespace {

// Below these, a share says nothing.
constexpr double kMinRows = 1000;
constexpr double kMinCalls = 100;
constexpr double kMinJoinCalls = 10;

constexpr double kHotShare = 0.1;
constexpr double kWhaleFactor = 5;   // times the mean of the other tenants
constexpr double kSkewFactor = 1.5;  // times the mean of all nodes

std::string whole(double number) { return std::to_string(std::llround(number)); }
std::string percent(double share) { return whole(100 * share) + "%"; }

bool is_significant(const Largest& part) {
  return part.total >= (part.measure == Measure::rows ? kMinRows : kMinCalls);
}

std::string share_of(const Largest& part) {
  return (part.measure == Measure::rows ? " holds " : " serves ") + percent(part.amount / part.total) +
         (part.measure == Measure::rows ? " of the rows" : " of the statements");
}

bool is_whale(const TenantLoad& load) {
  const Largest& tenant = load.tenant;
  return is_significant(tenant) && !load.isolated && tenant.amount >= kHotShare * tenant.total &&
         tenant.amount * (tenant.parts - 1) >= kWhaleFactor * (tenant.total - tenant.amount);
}

Finding whale(const Table& table, const TenantLoad& load) {
  const Largest& tenant = load.tenant;
  const std::string value = tenant.name.empty() ? "NULL" : quote_literal(tenant.name);
  return {Severity::warning,
          "whale_tenant",
          load.table,
          "Tenant " + value + share_of(tenant) +
              (tenant.measure == Measure::rows ? " of " : " for one tenant in the group of ") + table.label +
              ".",
          "Give it a shard of its own, which can then move to a node of its own.",
          "SELECT isolate_tenant_to_new_shard(" + quote_literal(table.sql) + ", " + value + ", 'CASCADE');"};
}

Finding skew(const Largest& node) {
  const bool by_rows = node.measure == Measure::rows;
  return {Severity::warning,
          "skewed_nodes",
          kNoTable,
          "Node " + node.name + share_of(node) + ", where an even share is " + percent(1 / node.parts) + ".",
          by_rows
              ? "Rebalance, after isolating any whale tenant."
              : "Isolate the busiest tenants in colocate.stat_tenants, and move their shards to quiet nodes.",
          by_rows ? "SELECT rebalance_table_shards(rebalance_strategy => 'by_disk_size');" : ""};
}

Finding written_reference(const Table& table, const StatementLoad& load) {
  return {Severity::warning,
          "write_heavy_reference",
          load.table,
          table.label + " is a reference table, and " + whole(load.calls) + " statements, " +
              percent(load.share) + " of all, wrote it. Each commits on every node.",
          "Distribute it, or move the columns that change to a distributed table. If no distributed table "
          "references or joins it, keep it on the home node.",
          "SELECT undistribute_table(" + quote_literal(table.sql) + ");"};
}

Finding hot_join(const Table* table, const StatementLoad& load) {
  return {Severity::warning,
          "join_without_key",
          load.table,
          "A join that omits the distribution key took " + percent(load.share) + " of the time and moved " +
              format_bytes(load.bytes) + " in " + whole(load.calls) + " calls (" + load.exchange +
              "): " + load.query,
          "If the tables share their tenants, add the equality of their keys to the join. Otherwise " +
              (load.could_be_reference ? "make " + table->label + " a reference table."
                                       : "distribute both by the join column."),
          load.could_be_reference ? "SELECT create_reference_table(" + quote_literal(table->sql) + ");" : ""};
}

}  // namespace

std::vector<Finding> check(const Workload& workload) {
  std::vector<Finding> findings;
  for (const TenantLoad& load : workload.tenants) {
    if (is_whale(load)) findings.push_back(whale(workload.schema[load.table], load));
  }
  for (const Largest& node : workload.nodes) {
    if (is_significant(node) && node.amount * node.parts > kSkewFactor * node.total)
      findings.push_back(skew(node));
  }
  for (const StatementLoad& load : workload.reference_writes) {
    if (load.calls < kMinCalls || load.share < kHotShare) continue;
    findings.push_back(written_reference(workload.schema[load.table], load));
  }
  for (const StatementLoad& load : workload.exchanges) {
    if (load.calls < kMinJoinCalls || load.share < kHotShare) continue;
    findings.push_back(hot_join(load.table == kNoTable ? nullptr : &workload.schema[load.table], load));
  }
  return findings;
}

}  // namespace colocate::core::design
