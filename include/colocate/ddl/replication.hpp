// DDL runs on the home node first, whose locks put concurrent statements in order, and then on all the other
// nodes at once, in the user's transaction.
#pragma once

#include "colocate/pg/utility.hpp"

namespace colocate::ddl {

// The body of the ProcessUtility hook.
void process_utility(const pg::Utility& utility);

// Tells the running statement what PostgreSQL has done to a relation, or to some other object.
void note_change(ObjectAccessType access, const ObjectAddress& object);

// Call before any query starts: an AFTER TRUNCATE trigger must find the rows gone on every node.
void catch_up_with_truncate();

// Whether this transaction has run DDL, which other sessions cannot see yet.
bool transaction_changed_schema();

}  // namespace colocate::ddl
