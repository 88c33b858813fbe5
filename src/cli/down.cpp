#include "colocate/cli/local_cluster.hpp"

namespace colocate::cli {
namespace {

class Down : public LocalCommand {
 public:
  std::vector<Option> options() override {
    return {directory_option(), {"--delete", &delete_, "Also delete the directory, with all the data"}};
  }

  int run() override {
    LocalCluster cluster = open_cluster();
    for (const LocalNode& node : cluster.nodes()) {
      for (const LocalNode& server : node.servers()) {
        if (server.is_running()) server.stop(/*immediately=*/delete_);
      }
    }
    if (delete_) cluster.remove();
    return 0;
  }

 private:
  bool delete_ = false;
};

const Registration<Down> registration("down", "Stop a local cluster");

}  // namespace
}  // namespace colocate::cli
