// Making a new node a copy of the home node, in the caller's transaction.
#pragma once

#include "colocate/ddl/command.hpp"

namespace colocate::ddl {

// Gives the node the roles, schema, metadata and reference rows. Its own row is in this node's metadata.
void seed(NodeId node);

// Creates and alters roles on the node to match this one's, with their rights on the database.
void copy_roles(NodeId node);

// Runs DDL on the node alone.
void run_script_on(NodeId node, const char* script);

// The first column of a superuser's query on one node, or of its first row (null if there is none).
pg::Vector<const char*> ask_all(NodeId node, const char* sql,
                                std::initializer_list<const char*> parameters = {});
const char* ask(NodeId node, const char* sql, std::initializer_list<const char*> parameters = {});

}  // namespace colocate::ddl
