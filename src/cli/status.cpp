#include "colocate/cli/database.hpp"
#include "colocate/cli/local_cluster.hpp"

namespace colocate::cli {
namespace {

const char* role_name(NodeRole role) {
  switch (role) {
    case NodeRole::home: return "home";
    case NodeRole::worker: return "worker";
    default: return "spare";
  }
}

class Status : public LocalCommand {
 public:
  std::vector<Option> options() override { return {directory_option()}; }

  int run() override {
    const LocalCluster cluster = open_cluster();
    Result table{{"node", "role", "port", "state", "log"}, {}};
    bool all_running = true;
    for (const LocalNode& node : cluster.nodes()) {
      const bool running = node.is_running();
      all_running = all_running && running;
      table.rows.push_back({std::to_string(table.rows.size()), role_name(node.role),
                            std::to_string(node.port), running ? "running" : "stopped", node.log().string()});
    }
    print_table(table);
    return all_running ? 0 : 1;
  }
};

const Registration<Status> registration("status", "List a local cluster's nodes; exit 1 if any is stopped");

}  // namespace
}  // namespace colocate::cli
