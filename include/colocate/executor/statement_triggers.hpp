// The triggers of a statement whose writes run on nodes. Its statement triggers fire once, here, and their
// transition tables hold the rows of all nodes. No AFTER trigger that could tell fires before all have
// written.
#pragma once

#include "colocate/executor/held_triggers.hpp"
#include "colocate/executor/user_code.hpp"
#include "colocate/txn/statement.hpp"

namespace colocate::executor {

// What a statement does besides one node's run of a fragment.
enum class Company : uint8 {
  none,
  other_nodes,   // they run the same fragment
  other_writes,  // which may be what a foreign key's check looks for
};

// Lives in the memory context that is current when it is made. The statement must queue AFTER triggers: it is
// not a SELECT, or it has modifying CTEs.
class StatementTriggers {
 public:
  // Call before each fragment that writes, even if it then has no node to run on.
  void fire_before(const Query* fragment);

  // What the nodes are to do with the AFTER triggers of that fragment.
  Hold hold(const Query* fragment, RowTriggers row_triggers, Company company);

  // Call when a fragment with a hold has ended on all the `nodes` that ran it.
  void note_run(const Query* fragment, std::span<const NodeId> nodes, txn::Statement* transaction);

  // If there is any, the statement must not be a lone write.
  bool has_work() const { return writes_ != NIL || hold_; }

  // Call when all the statement's writes have run. Fires what the nodes hold, and queues what fires here.
  void finish();

  void fire_before(const TableWrite& write);

 private:
  bool is_first(const TableWrite& write);
  void fire_on(NodeId node);

  MemoryContext memory_ = CurrentMemoryContext;
  List* writes_ = NIL;  // of Query, to tables with statement triggers
  pg::Vector<TableWrite> begun_;
  Hold hold_{};
  pg::Vector<NodeId> holders_;
  txn::Statement* transaction_ = nullptr;
  bool may_have_strays_ = false;
};

}  // namespace colocate::executor
