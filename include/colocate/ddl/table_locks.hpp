// A transaction locks a table first on its own coordinator, which may be any node. So whichever order DDL
// takes the nodes in, it could deadlock with a plain query unless it backs off.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::ddl {

// On the coordinator: takes the statement's lock on its tables everywhere, never waiting long for one node
// while holding another. Leaves alone the tables that the user may not change.
void lock_tables_for(Node* statement);

// Locks the tables (OIDs) on every node, in the same way.
void lock_everywhere(List* tables, LOCKMODE mode);

}  // namespace colocate::ddl
