// A node's side of relaying (relay.hpp): the calls that its code starts go through the coordinator.
#pragma once

#include "colocate/remote/callee.hpp"

namespace colocate::remote {

// Has the coordinator run a call, and serves the calls that come meanwhile.
void relay(CallHeader header, std::string_view request, Spool& input, Outcome& outcome);

// Called as a subtransaction ends, in case the coordinator has opened one to match it.
void end_mirrored_subtransaction(bool committed);

// Whether a call is being served whose code may call other nodes.
bool can_relay();

// Whether the call being served has relayed one.
bool has_relayed();

}  // namespace colocate::remote
