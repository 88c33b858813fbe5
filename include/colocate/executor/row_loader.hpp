// Takes the parsed rows of a COPY to the nodes that store them.
#pragma once

#include "colocate/executor/held_triggers.hpp"
#include "colocate/pg/memory.hpp"
#include "colocate/remote/rows.hpp"
#include "colocate/txn/statement.hpp"

namespace colocate::executor {

enum class Load : uint8 {
  bulk,    // the rows are final and checked: nodes store them many at a time
  frozen,  // the same, for COPY FREEZE
  insert,  // nodes run an INSERT over them, with its triggers, partitions and guards
};

// A node that is being loaded serves nothing else.
enum class Pace : uint8 {
  together,    // all nodes at once, so nothing else may call a node meanwhile
  in_turn,     // the rows are spooled, and the nodes then loaded one after another
  row_by_row,  // each row is stored before the next is read
};

// Lives in the memory context that is current when it is made.
class RowLoader {
 public:
  RowLoader(Relation table, List* columns, Load load, Pace pace, Hold hold);

  // `line` and `text` name the row's source in errors. Returns whether to call flush(node).
  bool add(NodeId node, TupleTableSlot* row, uint64 line, std::string_view text);
  void flush(NodeId node);

  // Returns the number of rows stored.
  uint64 finish();

  // The node of each call, in their order.
  std::span<const NodeId> loads() const { return loads_; }
  txn::Statement* transaction() const { return statement_; }

 private:
  struct Destination {
    remote::Writer chunk;
    remote::Call* call = nullptr;
    Tuplestorestate* spool = nullptr;
  };

  remote::Call* start(NodeId node);
  void send_spool(Destination& destination);
  void store_at_once(NodeId node, std::string_view chunk);

  MemoryContext context_ = CurrentMemoryContext;
  Load load_;
  Pace pace_;
  remote::RowCodec codec_;
  remote::Writer request_;
  TupleDesc spool_columns_;
  txn::Statement* statement_;
  std::span<const NodeId> nodes_;
  pg::Vector<Destination> destinations_;  // as nodes_
  pg::Vector<NodeId> loaded_;
  pg::Vector<NodeId> loads_;
  uint64 stored_ = 0;
};

}  // namespace colocate::executor
