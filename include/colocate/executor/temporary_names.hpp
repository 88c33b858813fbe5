// A session's temporary tables exist only on the client's node. Where one hides a permanent table, a function
// on another node would use the wrong one, so it is refused.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::executor {

// Defines the setting that tells the other nodes which names to ask about.
void install_temporary_names();

// Call after a utility command has run.
void note_temporary_name(const Node* command);

// The names in a fragment were resolved by its sender. Call this just before starting it.
void trust_names_of(const QueryDesc* fragment);

// Call before a statement starts.
void refuse_hidden_tables(const QueryDesc* statement);

}  // namespace colocate::executor
