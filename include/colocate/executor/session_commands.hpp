// Utility commands that act on a session's state, where that state is on another node.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::executor {

// On a serving node, runs NOTIFY, LISTEN or UNLISTEN in the client's session instead. False otherwise.
bool forward_session_command(const Node* command);

// Call after a command has run here. Repeats a function's SET in the client's session, SET CONSTRAINTS on
// all nodes, and DISCARD on the home node.
void repeat_session_command(const Node* command);

}  // namespace colocate::executor
