// Failing a node over by hand. The old primary is stopped and made a standby before another takes its place.
#include <algorithm>
#include <chrono>
#include <iostream>
#include <thread>

#include "colocate/cli/database.hpp"
#include "colocate/cli/local_cluster.hpp"

namespace colocate::cli {
namespace {

constexpr const char* kReceived =
    "SELECT greatest(pg_last_wal_receive_lsn(), pg_last_wal_replay_lsn()) - '0/0'";

struct Server {
  std::string host;
  std::string port;
  std::string connection_string;
  std::optional<LocalNode> local;  // if it is in the local cluster

  std::string name() const { return host + ":" + port; }
  Value ask(const std::string& sql) const {
    const Result result = Database(connection_string).query(sql);
    return result.rows.empty() ? Value() : result.rows.front().front();
  }
  // None if it does not answer.
  std::optional<bool> in_recovery() const {
    try {
      return ask("SELECT pg_is_in_recovery()") == "t";
    } catch (const std::exception&) {
      return std::nullopt;
    }
  }
};

// A later keyword overrides an earlier one, in a URI as in a plain string.
std::string redirect(std::string base, const std::string& host, const std::string& port) {
  const bool is_uri = base.starts_with("postgres://") || base.starts_with("postgresql://");
  for (const auto& [keyword, value] : {std::pair<std::string, std::string>{"host", host},
                                       {"port", port},
                                       {"target_session_attrs", "any"},
                                       {"connect_timeout", "5"}}) {
    if (!is_uri) {
      base += " " + keyword + "=" + quote_connection_value(value);
      continue;
    }
    base += (base.find('?') == std::string::npos ? "?" : "&") + keyword + "=";
    for (const unsigned char c : value) base += {'%', "0123456789ABCDEF"[c >> 4], "0123456789ABCDEF"[c & 15]};
  }
  return base;
}

class NodePromote : public LocalCommand {
 public:
  std::vector<Option> options() override {
    return target_.options({{"node", &node_, "The node's id, as in colocate.nodes", true},
                            directory_option(),
                            {"--primary-is-down", &primary_is_down_,
                             "You have made sure that a primary which does not answer cannot come back"}});
  }

  int run() override {
    const bool local = !target_.is_given() && open_cluster().exists();
    std::vector<Server> standbys;
    std::vector<Server> primaries;
    std::vector<Server> silent;
    for (const Server& server : local ? local_servers() : listed_servers()) {
      const std::optional<bool> recovering = server.in_recovery();
      (!recovering ? silent : *recovering ? standbys : primaries).push_back(server);
    }
    if (standbys.empty())
      throw std::runtime_error("node " + std::to_string(node_) + " has no standby that answers");
    if (primaries.empty() && !silent.empty() && !local && !primary_is_down_) {
      throw std::runtime_error(silent.front().name() +
                               " does not answer, so it may still take writes; stop it for good, then pass "
                               "--primary-is-down");
    }
    for (const Server& primary : primaries) fence(primary, standbys);
    for (const Server& server : silent) {
      if (server.local) server.local->fence();
    }

    const Server& chosen =
        *std::max_element(standbys.begin(), standbys.end(), [](const auto& a, const auto& b) {
          return std::stoull(a.ask(kReceived).value_or("0")) < std::stoull(b.ask(kReceived).value_or("0"));
        });
    if (chosen.ask("SELECT pg_promote()") != "t")
      throw std::runtime_error(chosen.name() + " is still recovering");
    std::cout << chosen.name() << " is now the primary of node " << node_ << '\n';
    if (local) {
      for (const Server& other : standbys) {
        if (&other != &chosen) other.local->fence();
      }
      open_cluster().nodes().at(node_).start_servers();
    } else if (chosen.ask("SHOW synchronous_standby_names") != "") {
      std::cout
          << "Its commits wait for a synchronous standby: attach one, or clear synchronous_standby_names.\n";
    }
    return 0;
  }

 private:
  std::vector<Server> local_servers() const {
    const LocalCluster cluster = open_cluster();
    std::vector<Server> servers;
    if (node_ < 0 || node_ >= std::ssize(cluster.nodes())) return servers;
    for (const LocalNode& server : cluster.nodes()[node_].servers()) {
      servers.push_back({kLoopback, std::to_string(server.port),
                         server.connection_string("postgres") + " connect_timeout=5", server});
    }
    return servers;
  }

  std::vector<Server> listed_servers() const {
    const std::string base = target_.connection_string();
    std::vector<Server> servers;
    const char* sql = "SELECT unnest(hosts), unnest(ports) FROM colocate.catalog_node WHERE node_id = $1";
    for (const Row& row : Database(base).query(sql, {std::to_string(node_)}).rows) {
      const std::string host = row[0].value_or("");
      const std::string port = row[1].value_or("");
      servers.push_back({host, port, redirect(base, host, port), std::nullopt});
    }
    return servers;
  }

  // A clean shutdown hands all the log to the standbys that are streaming, and then ends their streams.
  static void fence(const Server& primary, const std::vector<Server>& standbys) {
    const auto any_streams = [&] {
      return std::any_of(standbys.begin(), standbys.end(), [](const Server& standby) {
        return standby.ask("SELECT status FROM pg_stat_wal_receiver") == "streaming";
      });
    };
    if (!any_streams()) throw std::runtime_error("no standby is streaming from " + primary.name());
    if (primary.local) return primary.local->fence();
    try {
      primary.ask("SELECT colocate.step_down()");
    } catch (const std::exception&) {
      if (primary.in_recovery().has_value()) throw;  // else the shutdown overtook the answer
    }
    for (int tenths = 0; primary.in_recovery() == false || any_streams(); ++tenths) {
      if (tenths == 600) throw std::runtime_error(primary.name() + " has not stopped; nothing was promoted");
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
  }

  DatabaseOption target_;
  int node_ = 0;
  bool primary_is_down_ = false;
};

const Registration<NodePromote> registration("node promote", "Make a node's standby its primary");

}  // namespace
}  // namespace colocate::cli
