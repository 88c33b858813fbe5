// Cuts: snapshots on several nodes that show each distributed transaction on all of them or on none.
#pragma once

#include "colocate/txn/cut_check.hpp"

namespace colocate::txn {

// Names the snapshots that the nodes keep for one statement. Never zero.
using CutId = uint64;

// Whether the gate can be reached, and from a standby its primary too.
bool can_take_cuts();

// Has each of `nodes` pin a snapshot, until release_cut or the end of the transaction.
CutId take_cut(std::span<const NodeId> nodes);

// Makes the transaction's own snapshots, on all of `nodes`, a cut. None of them may have been read through.
void take_transaction_cut(std::span<const NodeId> nodes);

// Whether one of `nodes` is this server, and it is a standby, whose rows may be older than the others'.
bool reads_standby(std::span<const NodeId> nodes);

// The error for a node that is up now, and was not when the snapshots were taken.
[[noreturn]] void refuse_late_node(NodeId node);

// Raises no error, and may follow the end of the transaction.
void release_cut(CutId cut, std::span<const NodeId> nodes);

// For a caller that makes its own check: pins this node's snapshot alone.
CutId new_cut_id();
Witness pin_here(CutId cut, const Horizon& horizon);

// This node's snapshot of the cut, or null.
Snapshot pinned_snapshot(CutId cut);
void unpin(CutId cut);
void unpin_all(bool aborting);

// Cuts that the coordinator takes for code on a node. `take` gets a memory context of its own, which lasts
// until the node returns the cut, with its next request, or the transaction ends.
CutId hold_for_node(CutId returned, const std::function<CutId()>& take);
void return_cut_on_reset(CutId cut);  // of the current memory context
CutId take_returned_cut();            // or zero

// Moves `snapshot`, which nothing has read through, forward to what `fresh` sees of other transactions.
void advance_snapshot(Snapshot snapshot, Snapshot fresh);

}  // namespace colocate::txn
