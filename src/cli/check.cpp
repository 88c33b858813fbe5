#include <algorithm>
#include <iostream>

#include "colocate/cli/advice.hpp"

namespace colocate::cli {
namespace {

class Check : public Command {
 public:
  std::vector<Option> options() override {
    return target_.options({root_option(&root_), {"--json", &json_, "Print the findings as JSON"}});
  }

  int run() override {
    const std::vector<Finding> findings = Advisor(target_).design_findings(root_);
    const auto count = [&](const char* severity) {
      return std::count_if(findings.begin(), findings.end(),
                           [&](const Finding& finding) { return finding.severity == severity; });
    };
    if (json_) {
      std::cout << to_json(findings) << '\n';
    } else {
      for (const Finding& finding : findings) print(finding);
      std::cout << "errors: " << count("error") << ", warnings: " << count("warning") << '\n';
    }
    return count("error") > 0 ? 1 : 0;
  }

 private:
  static void print(const Finding& finding) {
    std::cout << finding.severity << " [" << finding.code << "] " << finding.message << '\n'
              << prefix_lines("  ", finding.fix) << '\n';
    if (!finding.sql.empty()) std::cout << prefix_lines("    ", finding.sql) << '\n';
    std::cout << '\n';
  }

  DatabaseOption target_;
  std::string root_;
  bool json_ = false;
};

const Registration<Check> registration("check", "Check a schema's design; exit 1 on an error finding");

}  // namespace
}  // namespace colocate::cli
