// Changes to the cluster's metadata. Each is applied on every node, in the caller's transaction, and
// invalidates the caches and the relcache entries of the tables concerned; the cache shows it on return.
// They run on the home node and check no privilege, move no rows and lock no user table.
#pragma once

#include "colocate/catalog/rows.hpp"

namespace colocate::catalog {

// Keeps nodes from being added or removed until the transaction ends. Every change below does this too.
void hold_nodes();

// Waits for the transactions that hold the nodes, and keeps others from it until this one ends.
void lock_nodes();

// Locks a group on this node until the transaction ends: ShareLock to join it or rely on its map,
// ExclusiveLock to change or drop it.
void lock_group(GroupId id, LOCKMODE mode);

// A shard with this id is given a fresh one.
using core::kNewShard;

// `shards` are sorted and cover every token. `open` says whether tables join the group by default.
GroupId create_group(std::span<const core::Shard> shards, bool open, const char* zone = nullptr);

// Replaces the group's map and, if an owner changes, bumps its epoch. A shard that keeps its id stays pinned.
void set_map(GroupId id, std::span<const core::Shard> shards);

void set_pinned(GroupId id, std::span<const ShardId> shards, bool pinned);

// Drops the group unless a table, pending or not, is still in it.
void drop_group_if_empty(GroupId id);

// Places a table, and with it its partitions and inheritance children. The default Placement undistributes.
void set_placement(Oid relid, const Placement& placement);

// Runs one statement on every node as a superuser, with search_path set to pg_catalog and text for $1 and up.
void change_metadata(const char* sql, std::initializer_list<const char*> parameters = {});

// Whether change_metadata is running in this backend.
bool changing_metadata();

// This folder cannot call other nodes, so the function that can is handed to it at start-up.
using Broadcast = void (*)(const char* sql, std::initializer_list<const char*> parameters);
void set_broadcast(Broadcast broadcast);

// Invalidates a table, its partitions and its inheritance children.
void invalidate_tree(Oid relid);

// The body of the metadata tables' trigger.
void invalidate_for(const TriggerData& change);

}  // namespace colocate::catalog
