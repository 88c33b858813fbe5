// The commands that change where rows are.
#include <iostream>

#include "colocate/cli/placement_command.hpp"

namespace colocate::cli {
namespace {

std::vector<Value> host_and_port(const std::string& address) {
  const size_t colon = address.rfind(':');
  if (colon == std::string::npos) return {address, "5432"};
  return {address.substr(0, colon), address.substr(colon + 1)};
}

class NodeAdd : public PlacementCommand {
 public:
  std::vector<Option> options() override {
    return with_common_options({{"address", &address_, "The server, as host:port", true},
                                {"--rebalance", &rebalance_, "Give it its share of the shards"}});
  }

  int run() override {
    Database database = connect();
    if (dry_run()) database.query("BEGIN");
    const Result added = database.query("SELECT colocate.add_node($1, $2)", host_and_port(address_));
    // A dry run uses up its id, so the real node gets another.
    std::cout << (dry_run() ? "Would add " + address_ + ", here called node "
                            : "Added " + address_ + " as node ")
              << *added.rows[0][0] << ".\n";
    const int status = rebalance_ ? perform(database, "colocate.rebalance()", {}) : 0;
    if (dry_run()) database.query("ROLLBACK");
    return status;
  }

 private:
  std::string address_;
  bool rebalance_ = false;
};

class NodeDrain : public PlacementCommand {
 public:
  std::vector<Option> options() override {
    return with_common_options({{"address", &address_, "The node, as host:port", true},
                                {"--remove", &remove_, "Then remove it from the cluster"}});
  }

  int run() override {
    if (remove_ && !waits()) throw std::invalid_argument("--remove has to wait for the job");
    Database database = connect();
    const Value node = database.query("SELECT colocate.node_at($1, $2)", host_and_port(address_)).rows[0][0];
    const int status = perform(database, "colocate.drain_node(%L)", {node});
    if (status == 0 && remove_ && !dry_run()) {
      database.query("SELECT colocate.remove_node($1)", {node});
      std::cout << "Removed " << address_ << ".\n";
    }
    return status;
  }

 private:
  std::string address_;
  bool remove_ = false;
};

class Rebalance : public PlacementCommand {
 public:
  std::vector<Option> options() override {
    return with_common_options(
        {{"table", &table_, "Only this table's colocation group"},
         {"--by-count", &by_count_, "Even out the numbers of shards, not their sizes"},
         {"--threshold", &threshold_, "How far from the mean a node may be, from 0 to 1"}});
  }

  int run() override {
    Database database = connect();
    return perform(
        database, "colocate.rebalance(%L, %L, %L)",
        {null_if_empty(table_), by_count_ ? "by_shard_count" : "by_disk_size", null_if_empty(threshold_)});
  }

 private:
  std::string table_;
  bool by_count_ = false;
  std::string threshold_;
};

class Distribute : public PlacementCommand {
 public:
  std::vector<Option> options() override {
    return with_common_options({{"table", &table_, "The table", true},
                                {"--key", &key_, "The key's columns, separated by commas"},
                                {"--colocate-with", &partner_, "A table, default or none"},
                                {"--shard-count", &shard_count_, "The number of shards, for a new group"},
                                {"--zone", &zone_, "The zone to place it in"},
                                {"--reference", &reference_, "Copy the table to every node"},
                                {"--undo", &undo_, "Bring it to the home node, with the tables tied to it"}});
  }

  int run() override {
    if (static_cast<int>(!key_.empty()) + static_cast<int>(reference_) + static_cast<int>(undo_) != 1) {
      throw std::invalid_argument("give one of --key, --reference and --undo");
    }
    Database database = connect();
    if (reference_) return perform(database, "colocate.replicate(%L)", {table_});
    if (undo_) return perform(database, "colocate.undistribute(%L, cascade => true)", {table_});
    return perform(database, "colocate.distribute(%L, %L, %L, %L, %L)",
                   {table_, key_, partner_, null_if_empty(shard_count_), null_if_empty(zone_)});
  }

 private:
  std::string table_;
  std::string key_;
  std::string partner_ = "default";
  std::string shard_count_;
  std::string zone_;
  bool reference_ = false;
  bool undo_ = false;
};

const Registration<NodeAdd> node_add("node add", "Add a server to the cluster");
const Registration<NodeDrain> node_drain("node drain", "Move all shards off a node");
const Registration<Rebalance> rebalance("rebalance", "Spread shards evenly over the nodes");
const Registration<Distribute> distribute("distribute", "Give a table a placement, or change it");

}  // namespace
}  // namespace colocate::cli
