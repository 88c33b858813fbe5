// Utility commands that act on a session's state, where that state is on another node.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::executor {

// On a serving node, runs NOTIFY, LISTEN or UNLISTEN in the client's session instead, and SET there as well.
// Returns whether nothing is left to do here.
bool forward_session_command(const Node* command);

// The arguments of a CALL are never planned. Returns a copy with their session functions bound, or else
// `statement` itself.
PlannedStmt* bind_call_arguments(PlannedStmt* statement);

// Call after a command has run here. Repeats SET CONSTRAINTS on all nodes, and DISCARD on the home node.
void repeat_session_command(const Node* command);

}  // namespace colocate::executor
