// Which statements call a STABLE function that may read other nodes.
//
// A function's queries are unknown until they run, so this goes by the words of its source: it may read other
// nodes if it names a table that is there, a view, EXECUTE, or another such function.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::txn {

bool calls_stable_reader(const PlannedStmt* plan);
bool is_stable_reader(Oid function);

// PostgreSQL leaves the functions in domains' checks out of a plan's invalItems. Call before planning.
List* domain_dependencies(const Query* query);

// Such a function also runs outside any query, for a parameter or a PL/pgSQL variable.
bool is_stable_domain_check(Oid function);

// In the arguments of CALL and EXECUTE, or in what COPY FROM runs for each row.
bool command_calls_stable_reader(const Node* command);

// PL/pgSQL evaluates a bare expression without starting a query, so nothing would give the queries of its
// STABLE functions one snapshot. If they may run more than one, this makes `expression` a query like any
// other.
void keep_as_query(Query* expression);

}  // namespace colocate::txn
