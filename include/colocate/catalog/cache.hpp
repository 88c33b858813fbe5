// Read access to the cluster's metadata. Every node has a full copy. Pointers and spans stay valid until
// the end of the transaction. A change of placement invalidates the relcache entries of the tables
// concerned, and with them every plan.
#pragma once

#include "colocate/core/placement_map.hpp"
#include "colocate/pg/postgres.hpp"

namespace colocate::catalog {

struct NodeInfo {
  NodeId id;
  const char* host;  // as libpq takes it, so possibly a list
  const char* port;
  bool takes_shards;  // always true for a home node without workers
  std::span<const char* const> labels;
};

struct Group {
  GroupId id;
  int64 epoch;
  core::PlacementMap map;
  std::span<const NodeId> nodes;    // the owners, sorted
  std::span<const ShardId> pinned;  // shards that a rebalance leaves where they are
  bool open;                        // whether tables join it by default
  const char* zone;                 // or null
  int shard_count;                  // as asked for; the map may have been split since
  const char* name;                 // a UUID that identifies it in a dump
};

// One shard, on the home node, with a key of no columns. It is where home-node tables are, and where
// reference tables are written.
inline constexpr GroupId kHomeGroup = 0;

struct KeyColumn {
  AttrNumber attnum;
  Oid type;
  Oid hash_family;
  Oid collation;  // set only when nondeterministic: all others hash alike
};

enum class TableKind {
  session,  // temporary tables, catalogs, our own metadata and views: read where the statement runs
  home,     // not distributed, or pending: whole on the home node
  reference,
  distributed,
};

// A partition or inheritance child has the placement of its root, with its own column numbers.
struct Table {
  Oid relid;
  TableKind kind;
  const Group* group;              // null for a session table
  std::span<const KeyColumn> key;  // empty unless distributed by columns
};

// Whether the extension is installed in this database, and is not being created or dropped. Cheap.
bool active();

NodeId this_node();
std::span<const NodeInfo> nodes();   // sorted by id, the home node first
std::span<const NodeId> node_ids();  // likewise
const NodeInfo& node(NodeId id);
const char* node_name(NodeId id);  // host:port, for messages

const Group& group(GroupId id);
const Table& table(Oid relid);  // any relation; one hash lookup once cached

// A column of a table as a key column. Raises an error if its type cannot be hashed alike on every node.
KeyColumn key_column(Oid relid, AttrNumber attnum);

// Registers the cache's invalidation callbacks.
void install_cache();

}  // namespace colocate::catalog
