// Sending a node's rows to their new holders.
#pragma once

#include "colocate/relocate/receiver.hpp"
#include "colocate/relocate/tally.hpp"
#include "colocate/relocate/transfer.hpp"
#include "colocate/remote/rows.hpp"

namespace colocate::relocate {

struct Traffic {
  Tally sent;    // as the sender read it
  Tally stored;  // as the receivers wrote it
  int64 bytes = 0;

  void operator+=(const Traffic& other) {
    sent += other.sent;
    stored += other.stored;
    bytes += other.bytes;
  }
};

// Batches rows by receiver, and keeps a few batches in flight to each. Lives in the memory context that is
// current when it is made.
class RowSender {
 public:
  // With `insert_unindexed`, only receivers that held nothing before skip their indexes.
  RowSender(Relation table, const Transfer& transfer, RowAction action, int64 attempt);

  // Sends the row if this node owns it and another is to get it.
  void offer(TupleTableSlot* row);

  // Waits until the receivers have stored everything.
  Traffic finish();

  int64 bytes() const { return traffic_.bytes; }

 private:
  struct InFlight {
    MemoryContext context;
    remote::Call* call;
  };
  struct Outbox {
    NodeId node;
    remote::Writer batch;
    pg::Vector<InFlight> in_flight;
  };

  void put(NodeId node, TupleTableSlot* row, uint64 hash);
  void flush(Outbox& outbox);
  void await_oldest(Outbox& outbox);

  MemoryContext context_ = CurrentMemoryContext;
  Transfer transfer_;
  RowAction action_;
  int64 attempt_;
  NodeId this_node_;
  RowLocator from_;
  RowLocator to_;
  RowHasher hasher_;
  remote::RowCodec codec_;
  pg::Vector<int> dropped_columns_;
  pg::Vector<Outbox> outboxes_;
  Traffic traffic_;
};

// Has every sender of a locked table copy its rows, in this transaction, and checks what arrived.
// Returns the number of rows sent. Indexing afterwards needs exclusive locks on the receivers that hold
// nothing yet.
int64 copy_locked_rows(const Transfer& transfer, bool index_afterwards);

}  // namespace colocate::relocate
