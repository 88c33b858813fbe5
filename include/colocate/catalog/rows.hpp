// This node's metadata tables, read without the cache. Results are in the current memory context. A null
// snapshot sees the latest committed rows and this transaction's own.
#pragma once

#include "colocate/catalog/cache.hpp"
#include "colocate/pg/memory.hpp"

namespace colocate::catalog {

// Where a table has been told to live.
struct Placement {
  TableKind kind = TableKind::home;  // home, reference or distributed
  GroupId group = kHomeGroup;
  std::span<const AttrNumber> key;
  bool pending = false;        // it stays on the home node until its foreign-key neighbours can follow
  const char* zone = nullptr;  // of a reference table

  bool operator==(const Placement& other) const {
    return kind == other.kind && group == other.group && pending == other.pending &&
           std::equal(key.begin(), key.end(), other.key.begin(), other.key.end());
  }
};

struct Zone {
  const char* name;
  int shard_count;
  std::span<const char* const> labels;  // an eligible node has them all
  std::optional<int> replicas;          // none: a copy on every node
  const char* tablespace;               // or null
};

// A relation in the schema colocate, or InvalidOid.
Oid metadata_relation(const char* name);

// The first of this server's unix_socket_directories.
const char* socket_directory();

NodeId read_this_node();
pg::Vector<NodeInfo> read_nodes();
std::optional<Zone> read_zone(const char* name);

pg::Vector<GroupId> read_group_ids();                              // sorted, without the home group
const Group* read_group(GroupId id, Snapshot snapshot = nullptr);  // null if there is none

// The table's own row. A partition has none.
std::optional<Placement> read_placement(Oid relid, Snapshot snapshot = nullptr);

// The OIDs of the tables that have a row naming this group, pending ones included. For the home group, those
// are the reference tables. With a limit, any that many of them.
List* tables_in(GroupId group, int limit = INT_MAX);

// The OIDs of all the tables that have a row.
List* placed_tables();

// The OIDs of a table's direct parents, by partitioning or inheritance.
List* parents_of(Oid relid, Snapshot snapshot = nullptr);

// Add and remove a table's row on this node alone, for DDL that every node runs.
void remember_table(Oid relid, const Placement& placement);
void forget_table(Oid relid);

}  // namespace colocate::catalog
