// Adding and removing nodes. A superuser does it on the home node, and it rolls back with the transaction.
#pragma once

#include "colocate/core/placement_map.hpp"
#include "colocate/pg/postgres.hpp"

namespace colocate::ddl {

// Returns the node's id, also if it is in the cluster already. Arrays are in their text form.
NodeId add_node(const char* host, int port, const char* labels);

// The node must own no shards. It is left with an empty database, if it can be reached.
void remove_node(NodeId id);

void set_node_addresses(NodeId id, const char* hosts, const char* ports);

// Whether the node and its synchronous standbys now make at least `count` servers. Anyone may ask.
bool has_replicas(NodeId id, int count);

// Gives the workers the roles that were made without passing through this database.
void copy_roles_to_workers();

// Whether the statement is DROP EXTENSION colocate.
bool drops_extension(const Node* statement);

// Refuses that while rows live on other nodes.
void prepare_to_drop_extension();

}  // namespace colocate::ddl
