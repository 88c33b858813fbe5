// The design check and the plan, for the commands that print or serve them.
#pragma once

#include "colocate/cli/database.hpp"

namespace colocate::cli {

struct Finding {
  std::string severity;
  std::string code;
  std::string table;
  std::string message;
  std::string fix;
  std::string sql;
};

// A session that cannot write, and speaks UTF-8.
class Advisor {
 public:
  explicit Advisor(const DatabaseOption& target);

  // An empty `root` lets the server choose.
  std::vector<Finding> design_findings(const std::string& root);
  std::vector<Finding> workload_findings();
  std::string script(const std::string& root);

  Database& database() { return database_; }

 private:
  Database database_;
};

Option root_option(std::string* root);

// An array of objects, with the columns of colocate.design_check.
std::string to_json(const std::vector<Finding>& findings);

// `text` with `prefix` at the start of every line.
std::string prefix_lines(const std::string& prefix, const std::string& text);

}  // namespace colocate::cli
