#include "colocate/advisor/workload.hpp"

#include "colocate/advisor/findings.hpp"
#include "colocate/advisor/schema_reader.hpp"
#include "colocate/core/workload_check.hpp"
#include "colocate/pg/names.hpp"
#include "colocate/pg/select.hpp"

namespace colocate::advisor {
namespace {

namespace design = core::design;

// The nine largest tenants of each table and busiest of each group, since no more can have a large share, and
// the fullest and the busiest node. A node's row has no table.
constexpr char kLargest[] = R"(
WITH sample AS MATERIALIZED (SELECT * FROM colocate.sample_tenants()),
tenant AS (
  SELECT true AS by_rows, table_name, tenant, shard_id, estimated_rows AS amount FROM sample
  UNION ALL
  SELECT false, (SELECT t.table_name FROM colocate.catalog_table t WHERE t.group_id = s.group_id AND NOT t.pending
                 ORDER BY t.table_name::oid LIMIT 1), tenant, shard_id, calls
  FROM colocate.stat_tenants s),
node AS (
  SELECT by_rows, coalesce(n.host || ':' || n.port, 'home') AS name, coalesce(amount, 0) AS amount
  FROM colocate.nodes n LEFT JOIN colocate.stat_nodes USING (node_id),
       LATERAL (VALUES (true, (SELECT sum(estimated_rows) FROM sample s WHERE s.node_id = n.node_id)),
                       (false, calls)) AS measure (by_rows, amount)
  WHERE n.takes_shards),
part AS (
  SELECT by_rows, table_name, tenant AS name, amount, first_token = last_token AS isolated
  FROM tenant JOIN colocate.catalog_shard USING (shard_id) WHERE table_name IS NOT NULL
  UNION ALL
  SELECT by_rows, NULL, name, amount, false FROM node)
SELECT * FROM (
  SELECT table_name::oid, by_rows, name, amount, sum(amount) OVER whole, count(*) OVER whole, isolated,
         row_number() OVER (whole ORDER BY amount DESC, name) AS rank
  FROM part WINDOW whole AS (PARTITION BY by_rows, table_name)) ranked
WHERE rank <= CASE WHEN table_name IS NULL THEN 1 ELSE 9 END
ORDER BY by_rows DESC, table_name, rank)";

// Writes by reference table, then exchanges with their smallest table. The counters name tables in text, as
// they come from other nodes.
constexpr char kStatements[] = R"(
WITH counted AS MATERIALIZED (SELECT * FROM colocate.statement_counters())
SELECT t.table_name::oid, true, '', '', sum(calls), sum(calls) / (SELECT sum(calls) FROM counted), 0, false
FROM counted JOIN colocate.catalog_table t ON t.table_name::text = tables AND t.group_id = 0
WHERE reach = 'replicated' GROUP BY 1
UNION ALL
SELECT relid, false, query, exchange, calls, share, bytes,
       size <= pg_size_bytes(current_setting('colocate.large_table_size'))
       AND NOT EXISTS (SELECT FROM pg_constraint JOIN colocate.catalog_table ON table_name = confrelid
                       WHERE conrelid = relid AND confrelid <> relid AND group_id <> 0)
FROM (SELECT min(query) AS query, min(exchange) AS exchange, min(tables) AS tables, sum(calls) AS calls,
             sum(total_ms) / (SELECT nullif(sum(total_ms), 0) FROM counted) AS share, sum(bytes) AS bytes
      FROM counted WHERE reach = 'exchanged' AND shape IS NOT NULL GROUP BY shape ORDER BY share DESC LIMIT 10) hot
LEFT JOIN LATERAL (
  SELECT table_name::oid AS relid, citus_table_size(table_name) AS size FROM colocate.catalog_table
  WHERE strpos(',' || tables || ',', ',' || table_name || ',') > 0 ORDER BY 2 LIMIT 1) smallest ON true
ORDER BY 2 DESC, 6 DESC)";

design::TableId add_table(design::Workload& workload, const NullableDatum& relid) {
  if (relid.isnull) return design::kNoTable;
  design::Table& table = workload.schema.emplace_back();
  table.oid = DatumGetObjectId(relid.value);
  table.label = pg::visible_name(table.oid);
  table.sql = pg::qualified_name(table.oid);
  return workload.schema.size() - 1;
}

pg::Vector<pg::SelectedRow> select_qualified(const char* sql) {
  pg::Vector<pg::SelectedRow> rows;
  with_qualified_names([&] { rows = pg::select(sql); });
  return rows;
}

}  // namespace

void check_workload(pg::ResultSet& result) {
  auto& workload = *pg::make_owned<design::Workload>();
  for (const pg::SelectedRow& row : select_qualified(kLargest)) {
    const design::TableId table = add_table(workload, row[0]);
    if (table != design::kNoTable) workload.tenants.push_back({table, {}, DatumGetBool(row[6].value)});
    design::Largest& part =
        table == design::kNoTable ? workload.nodes.emplace_back() : workload.tenants.back().tenant;
    part.measure = DatumGetBool(row[1].value) ? design::Measure::rows : design::Measure::statements;
    part.name = row.text(2);
    part.amount = row.number(3);
    part.total = row.number(4);
    part.parts = row.number(5);
  }
  for (const pg::SelectedRow& row : select_qualified(kStatements)) {
    auto& load = (DatumGetBool(row[1].value) ? workload.reference_writes : workload.exchanges).emplace_back();
    load.table = add_table(workload, row[0]);
    load.query = row.text(2);
    load.exchange = row.text(3);
    load.calls = row.number(4);
    load.share = row.number(5);
    load.bytes = row.number(6);
    load.could_be_reference = *row.text(7) == 't';
  }
  for (const auto& finding : *pg::make_owned<std::vector<design::Finding>>(design::check(workload))) {
    add_finding(result, finding,
                finding.table == design::kNoTable ? InvalidOid : workload.schema[finding.table].oid);
  }
}

}  // namespace colocate::advisor
