#include "colocate/cli/local_cluster.hpp"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <random>

#include "colocate/cli/database.hpp"
#include "colocate/cli/process.hpp"

namespace colocate::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* kDescription = "cluster.conf";
constexpr const char* kFenced = "colocate.fenced";  // in a data directory whose history has been left behind

constexpr const char* kSettings = R"(
listen_addresses = '127.0.0.1'
unix_socket_directories = ''
shared_preload_libraries = 'colocate'
max_prepared_transactions = 200
max_worker_processes = 32
)";

// Every standby confirms each commit, so any of them can be promoted.
std::string replica_settings(int replicas) {
  if (replicas == 1) return "";
  return "wal_keep_size = 256MB\nsynchronous_standby_names = '" + std::to_string(replicas - 1) +
         " (replica)'\n";
}

std::string environment(const char* name, const std::string& otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : otherwise;
}

bool port_is_free(int port) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(port);
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  const int probe = socket(AF_INET, SOCK_STREAM, 0);
  const int reuse = 1;
  setsockopt(probe, SOL_SOCKET, SO_REUSEADDR, &reuse, sizeof reuse);
  const bool bound = bind(probe, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0;
  close(probe);
  return bound;
}

bool ports_are_free(int first, int count) {
  for (int port = first; port < first + count; ++port) {
    if (!port_is_free(port)) return false;
  }
  return true;
}

int first_port(int wanted, int count) {
  if (wanted != 0) {
    if (wanted > 0 && wanted <= 65536 - count && ports_are_free(wanted, count)) return wanted;
    throw std::runtime_error("the " + std::to_string(count) + " ports from " + std::to_string(wanted) +
                             " are not all free; choose another --port");
  }
  // Below the range of outgoing connections, which could otherwise take a stopped node's port.
  std::uniform_int_distribution<int> candidates(10000, 32000);
  std::random_device random;
  for (int attempt = 0; attempt < 100; ++attempt) {
    if (const int port = candidates(random); ports_are_free(port, count)) return port;
  }
  throw std::runtime_error("found no free ports on loopback");
}

std::string configuration_line(const std::string& setting) {
  const size_t equals = setting.find('=');
  if (equals == 0 || equals == std::string::npos ||
      setting.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.") <
          equals ||
      setting.find('\n') != std::string::npos) {
    throw std::runtime_error("a setting must be one line of the form name=value: " + setting);
  }
  // Configuration files and connection strings quote alike.
  return setting.substr(0, equals) + " = " + quote_connection_value(setting.substr(equals + 1)) + "\n";
}

void append(const fs::path& file, const std::string& text) {
  std::ofstream stream(file, std::ios::app);
  if (!(stream << text).flush()) throw std::runtime_error("could not write " + file.string());
}

void initialize(const fs::path& data) {
  create_server_directory(data);
  run_or_throw({postgres_program("initdb"), "--pgdata", data, "--no-sync", "--auth=trust",
                "--username=postgres", "--encoding=UTF8", "--locale=C.UTF-8"},
               RunAs::server_user);
}

void add_replica(LocalNode& node, int port) {
  node.replicas.push_back(
      {node.role, port, node.data.string() + "-" + std::to_string(node.replicas.size() + 1)});
}

std::string last_lines(const fs::path& file, size_t count) {
  std::ifstream stream(file);
  std::vector<std::string> lines;
  for (std::string line; std::getline(stream, line);) lines.push_back(line + "\n");
  std::string text;
  for (size_t i = lines.size() - std::min(count, lines.size()); i < lines.size(); ++i) text += lines[i];
  return text;
}

}  // namespace

std::string default_cluster_directory() {
  const std::string state = environment("XDG_STATE_HOME", environment("HOME", ".") + "/.local/state");
  return environment("COLOCATE_CLUSTER", (geteuid() == 0 ? "/var/lib" : state) + "/colocate");
}

std::string postgres_program(const std::string& name) {
  static const std::string directory =
      run_or_throw({environment("PG_CONFIG", "pg_config"), "--bindir"}, RunAs::caller);
  return directory.substr(0, directory.find('\n')) + "/" + name;
}

std::string LocalNode::connection_string(const std::string& database) const {
  std::string hosts = kLoopback;
  std::string ports = std::to_string(port);
  for (const LocalNode& replica : replicas) {
    hosts.append(",").append(kLoopback);
    ports.append(",").append(std::to_string(replica.port));
  }
  return "host=" + hosts + " port=" + ports + " user=postgres dbname=" + quote_connection_value(database) +
         (replicas.empty() ? "" : " target_session_attrs=primary");
}

std::vector<LocalNode> LocalNode::servers() const {
  std::vector<LocalNode> all{{role, port, data}};
  all.insert(all.end(), replicas.begin(), replicas.end());
  return all;
}

bool LocalNode::is_standby() const { return fs::exists(data / "standby.signal"); }

void LocalNode::fence() const {
  append(data / kFenced, "");
  append(data / "standby.signal", "");
  if (is_running()) stop(/*immediately=*/false);
}

void LocalNode::start_servers() const {
  const std::vector<LocalNode> all = servers();
  auto primary =
      std::find_if(all.begin(), all.end(), [](const LocalNode& server) { return !server.is_standby(); });
  if (primary == all.end()) primary = all.begin();
  fs::remove(primary->data / kFenced);
  if (!primary->is_running()) primary->start();
  for (const LocalNode& server : all) {
    if (server.is_running()) continue;
    if (!fs::exists(server.data) || fs::exists(server.data / kFenced)) server.copy_from(*primary);
    server.start();
  }
}

void LocalNode::copy_from(const LocalNode& primary) const {
  const fs::path copy = data.string() + ".new";
  fs::remove_all(copy);
  run_or_throw(
      {postgres_program("pg_basebackup"), "--pgdata", copy, "--checkpoint=fast", "--write-recovery-conf",
       "--no-sync", "--dbname", primary.connection_string("postgres") + " application_name=replica"},
      RunAs::server_user);
  append(copy / "postgresql.conf", "port = " + std::to_string(port) + "\n");
  fs::remove_all(data);
  fs::rename(copy, data);
}

fs::path LocalNode::log() const { return data.string() + ".log"; }

bool LocalNode::is_running() const {
  return run_program({postgres_program("pg_ctl"), "status", "-D", data}, RunAs::server_user).status == 0;
}

void LocalNode::start() const {
  // pg_ctl hands both paths to a shell, inside double quotes.
  if (data.string().find_first_of("\"$`\\") != std::string::npos) {
    throw std::runtime_error("pg_ctl cannot start a server in " + data.string() +
                             "; choose a directory without \", $, ` or \\ in its name");
  }
  const Outcome outcome =
      run_program({postgres_program("pg_ctl"), "start", "-s", "-D", data, "-l", log()}, RunAs::server_user);
  if (outcome.status != 0) throw std::runtime_error(outcome.output + last_lines(log(), 5));
}

void LocalNode::stop(bool immediately) const {
  run_or_throw({postgres_program("pg_ctl"), "stop", "-D", data, "-m", immediately ? "immediate" : "fast"},
               RunAs::server_user);
}

LocalCluster::LocalCluster(const fs::path& directory) : directory_(fs::absolute(directory)) {
  std::ifstream description(directory_ / kDescription);
  int workers = 0;
  int value = 0;
  for (std::string name; description >> name >> value;) {
    if (name == "workers") workers = value;
    if (name == "port") add_node(value, workers);
    if (name == "replica" && exists()) add_replica(nodes_.back(), value);
  }
}

void LocalCluster::add_node(int port, int workers) {
  const int number = static_cast<int>(nodes_.size());
  NodeRole role = number <= workers ? NodeRole::worker : NodeRole::spare;
  if (number == 0) role = NodeRole::home;
  nodes_.push_back({role, port, directory_ / ("node" + std::to_string(number))});
}

const std::vector<LocalNode>& LocalCluster::nodes() const {
  if (exists()) return nodes_;
  throw std::runtime_error("there is no cluster in " + directory_.string() + "; `colocate up` makes one");
}

void LocalCluster::create(const ClusterSpec& spec) {
  if (spec.workers < 0 || spec.spares < 0 || spec.workers > 256 - spec.spares) {
    throw std::runtime_error("a local cluster has 0 to 256 workers and spares");
  }
  if (spec.replicas < 1 || spec.replicas > 8) throw std::runtime_error("a node has 1 to 8 replicas");
  if (fs::exists(directory_) && !fs::is_empty(directory_)) {
    throw std::runtime_error(directory_.string() + " is not empty and holds no cluster");
  }
  std::string settings = kSettings + replica_settings(spec.replicas);
  for (const std::string& setting : spec.settings) settings += configuration_line(setting);
  const int count = 1 + spec.workers + spec.spares;
  const int first = first_port(spec.port, count * spec.replicas);

  create_server_directory(directory_);
  try {
    const fs::path pristine =
        spec.template_directory.empty() ? directory_ / "template" : fs::absolute(spec.template_directory);
    if (!fs::exists(pristine)) initialize(pristine);
    std::string description = "workers " + std::to_string(spec.workers) + "\n";
    for (int port = first; port < first + count; ++port) {
      add_node(port, spec.workers);
      run_or_throw({"cp", "-Rp", pristine, nodes_.back().data}, RunAs::server_user);
      append(nodes_.back().data / "postgresql.conf", settings + "port = " + std::to_string(port) + "\n");
      description += "port " + std::to_string(port) + "\n";
      for (int replica = 1; replica < spec.replicas; ++replica) {
        add_replica(nodes_.back(), port + replica * count);
        description += "replica " + std::to_string(port + replica * count) + "\n";
      }
    }
    if (spec.template_directory.empty()) fs::remove_all(pristine);
    append(directory_ / kDescription, description);
  } catch (...) {
    remove();
    throw;
  }
}

void LocalCluster::remove() {
  fs::remove_all(directory_);
  nodes_.clear();
}

}  // namespace colocate::cli
