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
    for (size_t number = 0; number < cluster.nodes().size(); ++number) {
      for (const LocalNode& server : cluster.nodes()[number].servers()) {
        const bool running = server.is_running();
        all_running = all_running && running;
        table.rows.push_back(
            {std::to_string(number), server.is_standby() ? "standby" : role_name(server.role),
             std::to_string(server.port), running ? "running" : "stopped", server.log().string()});
      }
    }
    print_table(table);
    return all_running ? 0 : 1;
  }
};

const Registration<Status> registration("status", "List a local cluster's nodes; exit 1 if any is stopped");

}  // namespace
}  // namespace colocate::cli
