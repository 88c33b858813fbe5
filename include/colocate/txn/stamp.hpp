// What a statement's call tells the node about the snapshot to use, and the node's side of that.
#pragma once

#include "colocate/txn/cut.hpp"
#include "colocate/txn/gate.hpp"
#include "colocate/txn/statement.hpp"

namespace colocate::txn {

// Whose command ids a stamp has.
enum class Commands : uint8 {
  coordinators,
  callees,  // the call is in-process
  latest,   // none: the call is the only one of a new command
};

struct Stamp {
  Horizon horizon;        // the commits to wait for, if there is no cut
  CutId cut;              // or zero
  Snapshot own_snapshot;  // for an in-process call
  Snapshot own_crosscheck;
  CommandId sees_before;
  CommandId output;
  uint32 service;
  Commands commands;
  bool writes;
  bool crosscheck;
  bool unpin;            // the statement makes no other call to this node
  bool wants_witness;    // the first reply is a SnapshotReport
  bool cut_is_shared;    // it is of all nodes, for STABLE functions to use too
  bool cut_is_optional;  // it is an enclosing statement's, which may not have reached this node
  uint8 padding[5];
};

// Lets the coordinator tell whether snapshots that were not pinned are a cut.
struct SnapshotReport {
  Witness witness;
  int64 age_us;     // of the snapshot
  bool repeatable;  // the call has changed nothing so far
  uint8 padding[7];
};

// Starts a call whose handler can join_statement.
remote::Call* start_stamped(NodeId node, Stamp stamp, const remote::Service& service, remote::Access access,
                            std::string_view request);

// On a node: the stamp of the statement being served, if `snapshot` is that statement's. A STABLE function's
// is.
const Stamp* enclosing_stamp(Snapshot snapshot);

// Whether join_statement made `snapshot`, for the call being served.
bool is_statements(Snapshot snapshot);

}  // namespace colocate::txn
