// A session's temporary tables exist only on the client's node. A function on another node would miss
// one, or use the permanent table that it hides, so it is refused.
#pragma once

#include "colocate/remote/call.hpp"

namespace colocate::executor {

// Defines the setting that tells the other nodes which names to ask about.
void install_temporary_names();

// Call after a utility command has run.
void note_temporary_name(const Node* command);

// Runs users' code so that a use of one of the session's temporary tables is refused as such.
void with_temporary_names(const std::function<void()>& work);

template <remote::Service::Handler serve>
void serve_user_code(remote::Request& request) {
  with_temporary_names([&] { serve(request); });
}

// The names in a fragment were resolved by its sender. Call this just before starting it.
void trust_names_of(const QueryDesc* fragment);

// Call before a statement starts.
void refuse_hidden_tables(const QueryDesc* statement);

}  // namespace colocate::executor
