// Cuts: snapshots on several nodes that show each distributed transaction on all of them or on none.
#pragma once

#include "colocate/core/placement_map.hpp"
#include "colocate/pg/postgres.hpp"

namespace colocate::txn {

// Names the snapshots that the nodes keep for one statement. Never zero.
using CutId = uint64;

// Has each of `nodes` pin a snapshot, until release_cut or the end of the transaction.
CutId take_cut(std::span<const NodeId> nodes);

// Makes the transaction's own snapshots, on all of `nodes`, a cut. None of them may have been read through.
void take_transaction_cut(std::span<const NodeId> nodes);

// Raises no error, and may follow the end of the transaction.
void release_cut(CutId cut, std::span<const NodeId> nodes);

// This node's snapshot of the cut, or null.
Snapshot pinned_snapshot(CutId cut);
void unpin(CutId cut);
void unpin_all(bool aborting);

// Whether distributed commits have been seen lately, so that snapshots taken without the gate would likely
// not be a cut.
bool commits_are_likely();
void note_quiet_time(int64 quiet_us);

// Moves `snapshot`, which nothing has read through, forward to what `fresh` sees of other transactions.
void advance_snapshot(Snapshot snapshot, Snapshot fresh);

}  // namespace colocate::txn
