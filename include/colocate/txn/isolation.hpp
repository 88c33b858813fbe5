// What a transaction's isolation level asks of its statements across nodes.
#pragma once

#include "colocate/txn/cut.hpp"

namespace colocate::txn {

// Called as any query starts, since one that reads only this node's rows begins no Statement. REPEATABLE READ
// takes its cut, and READ COMMITTED catches up with commits in flight.
// Returns null, or a context that must last as long as the query.
MemoryContext before_query(QueryDesc* query);

// Whether a utility command evaluates STABLE functions outside any query, and so needs a shared cut for them.
bool needs_shared_cut(const Node* command);

// Shares a cut (shared_cut.hpp) for as long as the returned context lasts.
MemoryContext with_shared_cut(Snapshot snapshot);

// Raises an error unless a transaction above READ COMMITTED can keep its promise on `nodes`.
void check_isolation(std::span<const NodeId> nodes);
void check_own_rows(const PlannedStmt* plan);  // the same, for a plan that calls no node

// pg_export_snapshot is about to run: makes the nodes export their parts of the cut too.
void export_cut();

// SET TRANSACTION SNAPSHOT has run: adopts the exporter's cut, if it has one.
void import_cut(const char* snapshot);

void forget_isolation();

}  // namespace colocate::txn
