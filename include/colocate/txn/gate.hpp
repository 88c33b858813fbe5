// The gate on the home node, which lets in either cuts or distributed commits and takes turns between them.
// Most cuts only check themselves against it (cut_check.hpp).
//
// A place in the gate is a lease, so that a holder that hangs or dies stops nobody for long. A cut whose
// lease ran out is taken again. A commit whose lease ran out is, on each node that has not applied it, old
// enough to be a leftover (in_doubt.hpp), and readers wait for it there.
#pragma once

#include "colocate/core/placement_map.hpp"
#include "colocate/pg/postgres.hpp"

namespace colocate::txn {

inline constexpr int64 kLeaseUs = 250'000;

using Ticket = uint64;
using CommitToken = uint64;  // names one distributed commit; never zero

// A set of nodes that may hold more than was put in.
struct NodeMask {
  uint64 bits = 0;

  void add(NodeId node) { bits |= uint64{1} << (node % 64); }
  bool has(NodeId node) const { return (bits >> (node % 64) & 1) != 0; }
};

bool gate_is_here();

Ticket enter_to_cut(int64 lease_us);
bool leave_after_cut(Ticket ticket);  // whether no commit got in meanwhile
void abandon_cut(Ticket ticket);      // raises no error

// The link to the home node must be connected. Leaving raises no error.
Ticket enter_to_commit(CommitToken token, NodeMask nodes);
void leave_after_commit(Ticket ticket);

// The commits that a session may already have seen on some node, and that `node` may not have applied.
struct CommitsInFlight {
  std::array<CommitToken, 7> tokens;  // zero where unused
  uint64 any;                         // there are more, or the gate is elsewhere

  bool includes(CommitToken token) const {
    return any || std::find(tokens.begin(), tokens.end(), token) != tokens.end();
  }
};
CommitsInFlight commits_in_flight(NodeId node);

// The commits that the gate has let in so far. Their tickets are in the order of their entry.
struct Horizon {
  Ticket newest;  // zero if it is not known
  CommitsInFlight in_flight;
};
Horizon read_horizon();

}  // namespace colocate::txn
