// A cluster on loopback, kept in one directory:
//
//   cluster.conf   the number of workers and each node's port
//   node0/         the home node's data; then the workers', then the spares'
//   node0.log
//   node0-1/       its first replica, if any
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "colocate/cli/command.hpp"

namespace colocate::cli {

inline constexpr const char* kLoopback = "127.0.0.1";

enum class NodeRole { home, worker, spare };

struct LocalNode {
  NodeRole role;
  int port;
  std::filesystem::path data;
  // The node's other servers. They start as standbys of this one, and a promotion swaps the parts.
  std::vector<LocalNode> replicas;

  std::vector<LocalNode> servers() const;  // this one, then the replicas
  // Names the replicas too, so that libpq finds the primary.
  std::string connection_string(const std::string& database) const;
  std::filesystem::path log() const;
  bool is_running() const;
  void start() const;
  void stop(bool immediately) const;

  // Starts the primary, then the others. One that is missing or does not follow it is copied from it first.
  void start_servers() const;
  bool is_standby() const;
  // Keeps this server from taking writes, now and after a restart.
  void fence() const;
  // Replaces this stopped server's data by a copy of the running `primary`, which it will follow.
  void copy_from(const LocalNode& primary) const;
};

struct ClusterSpec {
  int workers = 3;
  int spares = 0;
  int replicas = 1;                   // servers for each node
  int port = 0;                       // the home node's, with the others' after it; 0 picks free ones
  std::vector<std::string> settings;  // "name=value"
  std::string template_directory;     // keeps initdb's result for later clusters
};

class LocalCluster {
 public:
  explicit LocalCluster(const std::filesystem::path& directory);

  bool exists() const { return !nodes_.empty(); }
  // The home node is first. Throws if there is no cluster.
  const std::vector<LocalNode>& nodes() const;
  // The directory must be missing or empty. Starts nothing.
  void create(const ClusterSpec& spec);
  void remove();

 private:
  void add_node(int port, int workers);

  std::filesystem::path directory_;
  std::vector<LocalNode> nodes_;
};

// $COLOCATE_CLUSTER, or else a directory under the user's home (for root, under /var/lib).
std::string default_cluster_directory();

// A program of the PostgreSQL that $PG_CONFIG, or else the pg_config on the PATH, describes.
std::string postgres_program(const std::string& name);

// A command that works on the directory of a local cluster.
class LocalCommand : public Command {
 protected:
  Option directory_option() { return {"-D,--directory", &directory_, "The cluster's directory"}; }
  LocalCluster open_cluster() const { return LocalCluster(directory_); }

 private:
  std::string directory_ = default_cluster_directory();
};

}  // namespace colocate::cli
