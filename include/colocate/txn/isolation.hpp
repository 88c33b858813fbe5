// What a transaction's isolation level asks of its statements across nodes.
#pragma once

#include "colocate/core/placement_map.hpp"
#include "colocate/pg/postgres.hpp"

namespace colocate::txn {

// Called as any query starts, since one that reads only this node's rows begins no Statement. REPEATABLE READ
// takes its cut, SERIALIZABLE notes the node, and READ COMMITTED catches up with commits in flight.
void before_query(QueryDesc* query, bool begins_statement);

// Under READ COMMITTED, before this node's own rows are read: lets `snapshot` see the distributed commits
// that the session may have seen on other nodes.
void catch_up(Snapshot snapshot, List* relations);

// Raises an error unless a transaction above READ COMMITTED can keep its promise on `nodes`.
void check_isolation(std::span<const NodeId> nodes);

// pg_export_snapshot is about to run: makes the nodes export their parts of the cut too.
void export_cut();

// SET TRANSACTION SNAPSHOT has run: adopts the exporter's cut, if it has one.
void import_cut(const char* snapshot);

void forget_isolation();

}  // namespace colocate::txn
