// Rewrites calls of the functions that belong to a session, so that they run where they belong.
#pragma once

#include "colocate/executor/session_rules.hpp"

namespace colocate::executor {

// Makes such calls, and identity columns' NextValueExpr, run where they belong. Returns `query` itself when
// this backend is that place, or when it has none.
Query* bind_session_functions(Query* query);
Expr* bind_session_functions(Expr* expression);

// Whether the value is the next of a permanent sequence, as for a serial or identity column.
bool is_serial(const Expr* value);

// Such a value, for a node that will evaluate it `calls` times.
Expr* draw_many_at_once(const Expr* serial, const Expr* calls);

// Whether this is an SQL function whose body would escape binding if PostgreSQL inlined it.
bool must_not_inline(Oid function);

}  // namespace colocate::executor
