// Storing rows that another node sends, straight into the table and its indexes.
#pragma once

#include "colocate/remote/call.hpp"

namespace colocate::relocate {

enum class RowAction : uint8 {
  insert,
  insert_unindexed,  // the indexes are rebuilt afterwards, in the same transaction
  remove,            // one row with the same values, for each row sent
};

// A batch with an attempt is part of a job, and commits by itself. Others are part of the transaction.
inline constexpr int64 kNoAttempt = 0;

// Starts a batch, to which the sender appends rows with a RowCodec.
void begin_batch(remote::Writer& batch, Oid relid, RowAction action, int64 attempt);

// The call's one reply is the Tally of what changed in the table.
remote::Call* send_batch(NodeId node, int64 attempt, const remote::Writer& batch);

// Whether removing a row takes an index search, and not a scan.
bool finds_rows_by_index(Oid relid);

// Waits for the batches of jobs that nodes are storing now.
void wait_for_receivers();

}  // namespace colocate::relocate
