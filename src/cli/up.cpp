#include <future>
#include <iostream>

#include "colocate/cli/database.hpp"
#include "colocate/cli/local_cluster.hpp"

namespace colocate::cli {
namespace {

class Up : public LocalCommand {
 public:
  std::vector<Option> options() override {
    return {directory_option(),
            {"-d,--dbname", &database_, "The database to create and set up on every node"},
            {"--bare", &bare_, "Do not create the extension or add the workers"},
            {"-w,--workers", &spec_.workers, "Workers of a new cluster"},
            {"--spares", &spec_.spares, "Further servers to start but not add"},
            {"--replicas", &spec_.replicas, "Servers for each node: a primary and its synchronous standbys"},
            {"-p,--port", &spec_.port, "The home node's port, followed by the others' (0: any free ones)"},
            {"-c,--set", &spec_.settings, "name=value, for every node of a new cluster"},
            {"--template", &spec_.template_directory, "Keep initdb's result here, or reuse it"}};
  }

  int run() override {
    LocalCluster cluster = open_cluster();
    if (!cluster.exists()) cluster.create(spec_);
    std::vector<std::future<void>> started;
    for (const LocalNode& node : cluster.nodes()) {
      started.push_back(std::async(std::launch::async, [&] { start(node); }));
    }
    for (auto& node : started) node.get();
    if (!bare_) add_nodes(cluster.nodes());
    std::cout << cluster.nodes().front().connection_string(database_) << '\n';
    return 0;
  }

 private:
  void start(const LocalNode& node) const {
    node.start_servers();
    Database server(node.connection_string("postgres"));
    if (server.query("SELECT 1 FROM pg_database WHERE datname = $1", {database_}).rows.empty()) {
      server.query("CREATE DATABASE " + server.quote_name(database_));
    }
    if (bare_) return;
    Database(node.connection_string(database_))
        .query("SET client_min_messages = warning; CREATE EXTENSION IF NOT EXISTS colocate");
  }

  // Once only, so that a restart does not bring back a worker that the user removed.
  void add_nodes(const std::vector<LocalNode>& nodes) const {
    Database home(nodes.front().connection_string(database_));
    if (home.query("SELECT 1 FROM colocate.nodes").rows.size() > 1) return;
    for (const LocalNode& node : nodes) {
      const std::vector<Value> address = {kLoopback, std::to_string(node.port)};
      if (node.role == NodeRole::home) home.query("SELECT citus_set_coordinator_host($1, $2)", address);
      if (node.role == NodeRole::worker) home.query("SELECT citus_add_node($1, $2)", address);
      if (node.role != NodeRole::spare && !node.replicas.empty()) {
        std::string ports = std::to_string(node.port);
        for (const LocalNode& replica : node.replicas) ports += "," + std::to_string(replica.port);
        home.query(
            "SELECT colocate.set_node_addresses(node_id, array_fill(host, ARRAY[cardinality($2::int[])]), "
            "$2) "
            "FROM colocate.nodes WHERE port = $1",
            {std::to_string(node.port), "{" + ports + "}"});
      }
    }
  }

  ClusterSpec spec_;
  std::string database_ = "postgres";
  bool bare_ = false;
};

const Registration<Up> registration("up", "Start a cluster on loopback, creating it if needed");

}  // namespace
}  // namespace colocate::cli
