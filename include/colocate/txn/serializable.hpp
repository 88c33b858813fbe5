// SERIALIZABLE is PostgreSQL's own, on the one node whose rows the transaction uses. Reference tables may be
// read on the client's node too, and then count as read on that one (reference_copies.hpp).
// These do nothing at other levels.
#pragma once

#include "colocate/core/placement_map.hpp"
#include "colocate/pg/postgres.hpp"

namespace colocate::txn {

// Call before using a node's rows. Raises an error if the transaction has used another's.
void claim_for_serializable(NodeId node);

// The same for the tables that a query has just opened here, and for the one that COPY will fill here.
void claim_own_rows(const QueryDesc* query);
void claim_own_rows(const CopyStmt* copy);

// Call before a command fills a table from a query, which the home node does for the other nodes' clients.
void claim_for_filling();

// Call on each node before TRUNCATE or DROP removes a table's rows. Unless they are all on the home node,
// that counts as a change of a reference table.
void claim_for_emptying(Oid table);

// While set, reads claim nothing: what ANALYZE samples decides no result.
inline bool sampling = false;

// A serializable snapshot cannot move forward, so what the session has seen elsewhere must be here before it
// is taken. Call after a command that may have set the level, and as a transaction ends.
void catch_up_before_serializable();
void catch_up_for_next_transaction();

void forget_serializable();

}  // namespace colocate::txn
