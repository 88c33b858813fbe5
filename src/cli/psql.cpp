#include <stdexcept>

#include "colocate/cli/local_cluster.hpp"
#include "colocate/cli/process.hpp"

namespace colocate::cli {
namespace {

class Psql : public LocalCommand {
 public:
  std::vector<Option> options() override {
    return {directory_option(),
            {"-d,--dbname", &database_, "The database"},
            {"-n,--node", &node_, "The node, as `colocate status` numbers it"},
            {"arguments", &arguments_, "For psql, after --"}};
  }

  int run() override {
    const LocalCluster cluster = open_cluster();
    if (static_cast<size_t>(node_) >= cluster.nodes().size()) {
      throw std::runtime_error("the nodes are numbered 0 to " + std::to_string(cluster.nodes().size() - 1));
    }
    Arguments command = {postgres_program("psql"), "-d", cluster.nodes()[node_].connection_string(database_)};
    command.insert(command.end(), arguments_.begin(), arguments_.end());
    become_program(command);
  }

 private:
  std::string database_ = "postgres";
  int node_ = 0;
  Arguments arguments_;
};

const Registration<Psql> registration("psql", "Open psql on a node of a local cluster");

}  // namespace
}  // namespace colocate::cli
