// Functions whose meaning belongs to the client's session or to the home node: sequences, advisory locks,
// NOTIFY, set_config and their kin.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::executor {

bool is_session_function(Oid function);

// Makes such calls, and identity columns' NextValueExpr, run where they belong. Returns `query` itself when
// this backend is that place, or when it has none.
Query* bind_session_functions(Query* query);
Expr* bind_session_functions(Expr* expression);

// The body of colocate.call_in_session, which stands in for a bound call.
Datum call_in_session(FunctionCallInfo fcinfo);

// Whether this is an SQL function whose body would escape binding if PostgreSQL inlined it.
bool must_not_inline(Oid function);

}  // namespace colocate::executor
