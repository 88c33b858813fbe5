// This node's parts of distributed commits, from just before they are prepared until they have ended. One
// that has been here for most of a gate lease is a leftover: its commit may be visible elsewhere, outside the
// gate.
#pragma once

#include "colocate/pg/memory.hpp"
#include "colocate/txn/gate.hpp"

namespace colocate::txn {

// The name of a prepared transaction: who decides it, and where to look for the decision.
struct CommitName {
  NodeId coordinator;
  TransactionId deciding_xid;
  CommitToken token;

  static std::optional<CommitName> parse(const char* gid);
  std::array<char, GIDSIZE> gid() const;
};

// `prepared` is false for the coordinator's own transaction, which always commits first.
void add_in_doubt(CommitToken token, TransactionId xid, bool prepared);
void remove_in_doubt(CommitToken token);

// Before reading `relations` (OIDs): waits for the commits that `in_flight` names, and for leftovers that
// wrote to them. Raises an error if a leftover stays.
void await_commits(const CommitsInFlight& in_flight, List* relations);

// Waits for all parts of those commits, the coordinator's own too, until they have ended or are leftovers.
void await_all_parts(const CommitsInFlight& in_flight);

bool has_leftovers();
void await_leftovers();

// Whether the transaction's snapshot misses a part that has ended, and was a leftover at `taken_by`, a time
// of the steady clock.
bool misses_ended_leftover(Snapshot snapshot, int64 taken_by);

// How long this node has had no part in any distributed commit, in microseconds.
int64 quiet_for();

// Call before a part becomes visible. Recovery does not know the commit's ticket, and gives zero.
void note_applying(Ticket ticket);

// For how long, at least, this node has applied no commit that entered the gate after `ticket`.
int64 nothing_applied_after(Ticket ticket);

// Changes whenever a prepared part comes or goes.
uint64 in_doubt_version();

// The names of this database's prepared transactions that are ours and at least `age_us` old.
pg::Vector<CommitName> prepared_commits(int64 age_us);

// Calls `visit` with the database of each prepared part that is at least `age_us` old.
void each_database_in_doubt(int64 age_us, void (*visit)(Oid));

}  // namespace colocate::txn
