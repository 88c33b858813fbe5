// A change of placement. Every operation plans one or several of these, without changing anything, and then
// has them carried out.
#pragma once

#include "colocate/catalog/rows.hpp"
#include "colocate/relocate/transfer.hpp"

namespace colocate::relocate {

// Stands for the group that the relocation creates.
inline constexpr GroupId kNewGroup = -1;

struct TableChange {
  Oid relid;  // not a partition
  catalog::Placement to;
};

// A new group, or a new map for one that exists.
struct GroupChange {
  GroupId id;
  std::span<const core::Shard> shards;
  int shard_count;  // as asked for: splits and isolated tenants do not count
  bool open;
  const char* zone;
  std::span<const Token> pins;  // the shards with these tokens stay where the map puts them
  uint64 planned_from;          // a digest of the map that it replaces
};

struct Relocation {
  pg::Vector<TableChange> tables;
  std::optional<GroupChange> group;
  std::optional<NodeId> closed_node;  // it takes no more shards

  // The OIDs of the tables whose statements it affects, with their partitions, sorted.
  List* relations() const;

  // Those in which some row may change nodes.
  pg::Vector<Transfer> transfers() const;

  // Keeps nodes and groups from changing under it, until the transaction ends.
  void hold_metadata() const;

  // Whether the group's shards have changed since this was planned.
  bool is_outdated() const;

  // Writes the new placement on every node. Unless relations() is empty, statements must be kept out.
  void apply() const;
};

// A group as it is, to start a change from.
GroupChange unchanged(const catalog::Group& group);

// Raises an error unless the current user owns the table.
void check_owner(Oid relid);

// The table that gives a partition or inheritance child its placement, or else the table itself.
Oid root_of(Oid relid);

// For storage on this node: tables are OIDs.
void put_relocation(remote::Writer& out, const Relocation& relocation);
Relocation get_relocation(remote::Reader& in);

// Tells statements on all nodes that a job has started or stopped working on the tables.
void mark_moving(List* relations, int64 attempt);
void mark_at_rest(List* relations);

// Records that this transaction changes where the tables' rows are, so that older snapshots are refused.
void mark_switched(List* relations);

}  // namespace colocate::relocate
