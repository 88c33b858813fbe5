// Bringing a server into the cluster.
#pragma once

#include "colocate/remote/call.hpp"

namespace colocate::remote {

// Gives the server at the address of `node` the extension and the cluster secret, so that it answers calls.
// It does not roll back, and does no harm if the node is never added. Returns the address at which that
// server sees this one, or null over a Unix socket.
const char* enrol(NodeId node);

// How this node logs in to `node`, as libpq takes it.
const char* connection_string(NodeId node);

}  // namespace colocate::remote
