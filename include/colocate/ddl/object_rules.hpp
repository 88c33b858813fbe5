// Keeps the rules and the metadata as PostgreSQL creates, alters and drops objects, whichever statement or
// cascade makes it do so. Runs on every node.
#pragma once

#include "colocate/pg/utility.hpp"

namespace colocate::ddl {

// The body of the object access hook.
void on_object_access(ObjectAccessType access, const ObjectAddress& object, const void* detail);

// Refuses a new object that the other nodes cannot have, because it depends on a temporary one.
void check_needs_nothing_temporary(const ObjectAddress& object);

// Refuses a statement that no node could run, or that would change the tokens of stored rows.
void check_statement(Node* statement);

}  // namespace colocate::ddl
