// A backend that serves another node's calls instead of SQL.
#pragma once

#include "colocate/remote/handshake.hpp"

namespace colocate::remote {

// Takes over the backend, from the top-level statement kServeStatement.
[[noreturn]] void serve();

// Who this backend serves, or null.
const Hello* served_session();

}  // namespace colocate::remote
