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
bool needs_shared_cut(Oid function);  // the same, for a call in a domain's check

// Shares a cut (shared_cut.hpp) for as long as the returned context lasts.
MemoryContext with_shared_cut(Snapshot snapshot);

// Raises an error if the transaction keeps one snapshot, and that does not cover `nodes`.
void check_isolation(std::span<const NodeId> nodes);

// pg_export_snapshot is about to run: makes the nodes export their parts of the cut too.
void export_cut();

// SET TRANSACTION SNAPSHOT has run: adopts the exporter's cut, if it has one.
void import_cut(const char* snapshot);

void forget_isolation();

}  // namespace colocate::txn
