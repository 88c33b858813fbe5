// Storing rows that another node sends, straight into the table and its indexes.
#pragma once

#include "colocate/remote/call.hpp"

namespace colocate::relocate {

enum class RowAction : uint8 {
  insert,
  insert_unindexed,  // the indexes are rebuilt afterwards, in the same transaction
  remove,            // one row with the same values, for each row sent
};

// Starts a batch, to which the sender appends rows with a RowCodec.
void begin_batch(remote::Writer& batch, Oid relid, RowAction action);

// The call's one reply is the Tally of what changed in the table.
remote::Call* send_batch(NodeId node, remote::Access access, const remote::Writer& batch);

}  // namespace colocate::relocate
