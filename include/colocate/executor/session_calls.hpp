// Calls a session's functions on the node where they belong.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::executor {

// The body of colocate.call_in_session(function, arguments...), which stands in for a bound call.
Datum call_in_session(FunctionCallInfo fcinfo);

// The body of colocate.next_of_many(function, sequence, calls): nextval or kNextIdentity, for a caller that
// will make exactly that many calls. The values come from the home node many at a time, and so have no gaps.
Datum next_of_many(FunctionCallInfo fcinfo);

}  // namespace colocate::executor
