// The coordinator's work for a node: the calls that code on the node starts, and its notices.
#pragma once

#include "colocate/remote/link.hpp"

namespace colocate::remote {

// Runs `call`, here or on its target, and answers it. `origin` is the subtransaction that started what the
// node is doing, or invalid if nobody wants that any more. An error that the node cannot catch is raised
// here.
void serve_relayed(Link& from, Incoming& call, SubTransactionId origin);

// Whether the call is a write that must wait for the end of a subtransaction that the coordinator has opened
// for another node.
bool must_wait(const Link& from, const CallHeader& call, SubTransactionId origin);

// Whether the coordinator is now working for a node, which is waiting for the result.
bool relaying();

// Whether that work is directly inside an exception block of the node at the other end of `link`.
bool in_block_of(const Link& link);

// Passes a node's notice on to the client, and releases the frame.
void relay_notice(Frame frame);

}  // namespace colocate::remote
