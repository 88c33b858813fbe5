#include "colocate/cli/advice.hpp"

#include <nlohmann/json.hpp>
#include <stdexcept>

namespace colocate::cli {
namespace {

std::vector<Finding> as_findings(const Result& result) {
  std::vector<Finding> findings;
  for (const Row& row : result.rows) {
    const auto text = [&](size_t column) { return row[column].value_or(""); };
    findings.push_back({text(0), text(1), text(2), text(3), text(4), text(5)});
  }
  return findings;
}

}  // namespace

Advisor::Advisor(const DatabaseOption& target) : database_(target.connection_string()) {
  database_.query("SET default_transaction_read_only = on; SET client_encoding = 'UTF8'");
  if (database_.query("SELECT FROM pg_catalog.pg_extension WHERE extname = 'colocate'").rows.empty()) {
    throw std::runtime_error("this database does not have the extension: run CREATE EXTENSION colocate");
  }
}

std::vector<Finding> Advisor::design_findings(const std::string& root) {
  return as_findings(database_.query("SELECT * FROM colocate.design_check($1)", {null_if_empty(root)}));
}

std::vector<Finding> Advisor::workload_findings() {
  return as_findings(database_.query("SELECT * FROM colocate.workload_check()"));
}

std::string Advisor::script(const std::string& root) {
  const Result steps = database_.query("SELECT why, sql FROM colocate.plan_distribution($1) ORDER BY step",
                                       {null_if_empty(root)});
  std::string text;
  for (const Row& step : steps.rows) {
    text += (text.empty() ? "" : "\n") + prefix_lines("-- ", step[0].value_or("")) + "\n" +
            step[1].value_or("") + "\n";
  }
  return text.empty() ? "-- Nothing to do.\n" : text;
}

Option root_option(std::string* root) {
  return {"--root", root, "The table with one row for each tenant (default: the most referenced)"};
}

std::string to_json(const std::vector<Finding>& findings) {
  using Json = nlohmann::ordered_json;
  Json list = Json::array();
  for (const Finding& finding : findings) {
    list.push_back({{"severity", finding.severity},
                    {"code", finding.code},
                    {"table_name", finding.table},
                    {"message", finding.message},
                    {"fix", finding.fix},
                    {"sql", finding.sql.empty() ? Json() : Json(finding.sql)}});
  }
  return list.dump(2);
}

std::string prefix_lines(const std::string& prefix, const std::string& text) {
  std::string lines = prefix;
  for (const char c : text) {
    lines += c;
    if (c == '\n' || c == '\r') lines += prefix;  // either ends an SQL comment
  }
  return lines;
}

}  // namespace colocate::cli
