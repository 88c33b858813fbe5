// A backend that serves another node's calls instead of SQL.
#pragma once

#include "colocate/remote/callee.hpp"
#include "colocate/remote/handshake.hpp"

namespace colocate::remote {

// Takes over the backend, from the top-level statement kServeStatement.
[[noreturn]] void serve();

// Who this backend serves, or null.
const Hello* served_session();

// Has the coordinator run a call, and serves the calls that come meanwhile.
void relay(CallHeader header, std::string_view request, Spool& input, Outcome& outcome);

// Called as a subtransaction ends, in case the coordinator has opened one to match it.
void end_mirrored_subtransaction(bool committed);

// Whether the call being served has relayed one.
bool has_relayed();

}  // namespace colocate::remote
