// Places where a test can stop or break a commit. Only a build with INJECTION_POINTS=1 has them.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::txn {

#ifdef COLOCATE_INJECTION_POINTS

// Acts if colocate.inject is "<point> <port> <action>" and this server has that port, which may be `any`. The
// action is `error`, `exit` (the backend), `crash` (the server), or `wait` (for advisory lock 1, shared).
void injection_point(const char* point);
void install_injection_points();

#else

inline void injection_point(const char* /*point*/) {}
inline void install_injection_points() {}

#endif

}  // namespace colocate::txn
