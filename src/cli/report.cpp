#include <algorithm>
#include <fstream>
#include <iostream>
#include <map>
#include <sstream>

#include "colocate/cli/advice.hpp"
#include "colocate/cli/diagram.hpp"
#include "colocate/cli/report_page.hpp"

namespace colocate::cli {
namespace {

constexpr char kTables[] = R"(
SELECT c.oid::regclass::text,
       CASE t.kind WHEN 'distributed'
                     THEN 'group ' || t.group_id || coalesce(', by ' || nullif(array_to_string(t.key, ', '), ''), '')
                   WHEN 'reference' THEN 'reference tables' WHEN 'pending' THEN 'pending' ELSE 'home node' END,
       CASE t.kind WHEN 'distributed' THEN 'g' || dense_rank() OVER (PARTITION BY t.kind ORDER BY t.group_id) % 8
                   WHEN 'reference' THEN 'reference' ELSE 'home' END
FROM pg_class c
LEFT JOIN colocate.tables t ON t.table_name = c.oid
WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition AND c.relpersistence <> 't'
  AND c.relnamespace NOT IN ('pg_catalog'::regnamespace, 'information_schema'::regnamespace, 'colocate'::regnamespace)
ORDER BY t.kind, t.group_id, t.key, 1)";

constexpr char kLinks[] = R"(
SELECT table_name::text, referenced_table::text, array_to_string(columns, ', '), colocated
FROM colocate.links ORDER BY 4 DESC, 1, 2, 3)";

// The node and its role, then three pairs of a figure and its share in percent.
constexpr char kNodes[] = R"(
WITH node AS (
  SELECT n.node_id, coalesce(n.host || ':' || n.port, 'this server') AS name, n.role,
         (SELECT count(*) FROM colocate.shards s WHERE s.node_id = n.node_id) AS shards,
         coalesce(r.estimated_rows, 0) AS estimated_rows, coalesce(l.calls, 0) AS calls
  FROM colocate.nodes n
  LEFT JOIN colocate.stat_nodes l USING (node_id)
  LEFT JOIN (SELECT node_id, sum(estimated_rows) AS estimated_rows FROM colocate.node_shares() GROUP BY 1) r
    USING (node_id))
SELECT name, role, shards, round(100 * shards / nullif(sum(shards) OVER (), 0)),
       estimated_rows, round(100 * estimated_rows / nullif(sum(estimated_rows) OVER (), 0)),
       calls, round(100 * calls / nullif(sum(calls) OVER (), 0))
FROM node ORDER BY node_id)";

std::string cell(const Row& row, size_t column) { return escape_html(row[column].value_or("0")); }

// One key may go by several names in a tree of tables. The tree gets one panel, under the parent's title.
void merge_panels(std::vector<DiagramTable>& tables, const std::vector<DiagramLink>& links) {
  for (const DiagramLink& link : links) {
    const std::string from = tables[link.child].panel;
    const std::string to = tables[link.parent].panel;
    if (!link.colocated || from == to || !to.starts_with("group")) continue;
    for (DiagramTable& table : tables) {
      if (table.panel == from) table.panel = to;
    }
  }
}

void write_schema(std::ostream& page, Database& database, const std::vector<Finding>& findings) {
  std::vector<DiagramTable> tables;
  std::map<Value, size_t> ids;
  for (const Row& row : database.query(kTables).rows) {
    ids[row[0]] = tables.size();
    tables.push_back({row[0].value_or(""), row[1].value_or(""), row[2].value_or(""), ""});
  }
  for (const Finding& finding : findings) {
    const auto id = ids.find(finding.table);
    if (id == ids.end() || finding.severity == "info" || tables[id->second].severity == "error") continue;
    tables[id->second].severity = finding.severity;
  }
  std::vector<DiagramLink> links;
  for (const Row& row : database.query(kLinks).rows) {
    if (!ids.contains(row[0]) || !ids.contains(row[1])) continue;
    links.push_back({ids[row[0]], ids[row[1]], row[2].value_or(""), row[3] == "t"});
  }
  merge_panels(tables, links);
  const auto crossing =
      std::count_if(links.begin(), links.end(), [](const auto& link) { return !link.colocated; });
  page << "<h2>Schema</h2><p class='note'>Tables: " << tables.size() << ". Links: " << links.size()
       << ". Crossing links: " << crossing
       << ". A solid link joins within a node, and a dashed one moves rows between nodes. A dot marks a "
          "finding. "
          "Point at a table to see its links.</p>\n<div class='scroll'>"
       << draw_diagram(tables, links) << "</div>\n";
}

void write_nodes(std::ostream& page, Database& database) {
  page << "<h2>Nodes</h2><div class='scroll'><table><tr><th>Node<th>Role<th>Shards<th>Distributed rows, "
          "estimated"
          "<th>Statements served</tr>\n";
  for (const Row& row : database.query(kNodes).rows) {
    page << "<tr class='node'><td>" << cell(row, 0) << "<td>" << cell(row, 1);
    for (size_t column = 2; column < row.size(); column += 2) {
      page << "<td><span class='bar'><span style='width:" << cell(row, column + 1) << "%'></span></span>"
           << cell(row, column);
    }
    page << "</tr>\n";
  }
  page << "</table></div>\n";
}

void write_findings(std::ostream& page, const std::vector<Finding>& findings) {
  constexpr size_t kShownOpen = 10;
  page << "<h2>Findings</h2>\n" << (findings.empty() ? "<p>None.</p>\n" : "");
  std::map<std::tuple<bool, std::string, std::string>, std::vector<const Finding*>> kinds;
  for (const Finding& finding : findings) {
    kinds[{finding.severity == "info", finding.severity, finding.code}].push_back(&finding);
  }
  for (const auto& [kind, members] : kinds) {
    const std::string severity = escape_html(members.front()->severity);
    page << "<details class='" << severity << (members.size() <= kShownOpen ? "' open>" : "'>")
         << "<summary><b>" << severity << "</b> <code>" << escape_html(members.front()->code) << "</code> ("
         << members.size() << ")</summary>\n";
    for (const Finding* finding : members) {
      page << "<div class='finding'><p>" << escape_html(finding->message) << "</p><p>"
           << escape_html(finding->fix) << "</p>"
           << (finding->sql.empty() ? "" : "<pre>" + escape_html(finding->sql) + "</pre>") << "</div>\n";
    }
    page << "</details>\n";
  }
}

class Report : public Command {
 public:
  std::vector<Option> options() override {
    return target_.options(
        {root_option(&root_), {"-o,--output", &output_, "The file to write, or - for standard output"}});
  }

  int run() override {
    const std::string page = render();
    std::ofstream file;
    if (output_ != "-") file.open(output_);
    if (!((output_ == "-" ? std::cout : file) << page << std::flush)) {
      throw std::runtime_error("could not write " + output_);
    }
    if (output_ != "-") std::cout << "Wrote " << output_ << '\n';
    return 0;
  }

 private:
  std::string render() {
    Advisor advisor(target_);
    std::vector<Finding> findings = advisor.design_findings(root_);
    for (Finding& finding : advisor.workload_findings()) findings.push_back(std::move(finding));
    const Row title = advisor.database()
                          .query("SELECT current_database(), to_char(now(), 'YYYY-MM-DD HH24:MI TZ')")
                          .rows.front();

    std::ostringstream page;
    page << kReportHead << "<h1>" << cell(title, 0) << "</h1><p class='note'>colocate report, "
         << cell(title, 1) << "</p>\n";
    write_schema(page, advisor.database(), findings);
    write_nodes(page, advisor.database());
    write_findings(page, findings);
    page << kReportTail;
    return page.str();
  }

  DatabaseOption target_;
  std::string root_;
  std::string output_ = "colocate-report.html";
};

const Registration<Report> registration("report",
                                        "Write the schema, the load and the findings as an HTML page");

}  // namespace
}  // namespace colocate::cli
