#include <iostream>

#include "colocate/cli/advice.hpp"

namespace colocate::cli {
namespace {

class Plan : public Command {
 public:
  std::vector<Option> options() override { return target_.options({root_option(&root_)}); }

  int run() override {
    std::cout << Advisor(target_).script(root_) << std::flush;
    if (!std::cout) throw std::runtime_error("could not write the script");
    return 0;
  }

 private:
  DatabaseOption target_;
  std::string root_;
};

const Registration<Plan> registration("plan", "Print the script that colocates a schema");

}  // namespace
}  // namespace colocate::cli
