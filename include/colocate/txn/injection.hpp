// Places where a test can stop or break a commit or a job. Only a build with INJECTION_POINTS=1 has them.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::txn {

#ifdef COLOCATE_INJECTION_POINTS

// Acts if colocate.inject is "<point> <port> <action>" and this server has that port. The action is `error`,
// `exit` (the backend), `crash` (the server), or `wait`, which lasts as long as a session here that has set
// colocate.inject to `hold`.
void injection_point(const char* point);
void install_injection_points();

#else

inline void injection_point(const char* /*point*/) {}
inline void install_injection_points() {}

#endif

}  // namespace colocate::txn
