// The rows of colocate.decisions, and finishing prepared transactions by them.
#pragma once

#include "colocate/remote/call.hpp"
#include "colocate/txn/in_doubt.hpp"

namespace colocate::txn {

Oid decisions_table();

// Adds the row, and makes the transaction's commit wait for the disk and for synchronous standbys.
void record_decision(CommitToken token);

// Makes this transaction wait for synchronous standbys, whatever the user's synchronous_commit.
void require_replication();

// Whether a failover of this server would keep its log up to `position`.
bool is_replicated(XLogRecPtr position);

// Commits or rolls back a prepared transaction, in the transaction that is open.
void finish_prepared(const CommitName& name, bool commit, Ticket ticket = 0);

}  // namespace colocate::txn
