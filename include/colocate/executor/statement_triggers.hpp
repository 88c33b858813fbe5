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
  other_nodes,    // they run the same fragment
  other_writes,   // which may be what a foreign key's check looks for
  later_rows,     // it inserts one row of several, whose AFTER triggers must fire in their order
  other_actions,  // it is the action of a foreign key, and more may follow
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
  void note_run(const Query* fragment, Hold hold, std::span<const NodeId> nodes, txn::Statement* transaction);

  // If there is any, the statement must not be a lone write.
  bool has_work() const { return !writes_.empty() || hold_; }

  // Call when all the statement's writes have run. Fires what the nodes hold, and queues what fires here.
  void finish();

  // The same where no statement is left to queue them: they fire at once.
  void finish_alone();

  void fire_before(const TableWrite& write);

 private:
  // Postponed writes that followed each other on one node.
  struct Turn {
    NodeId node;
    uint32 writes;
  };

  bool add(const TableWrite& write);
  void fire_on(Turn turn);

  MemoryContext memory_ = CurrentMemoryContext;
  pg::Vector<TableWrite> writes_;  // to tables with statement triggers
  Hold hold_{};
  pg::Vector<NodeId> holders_;
  pg::Vector<Turn> turns_;
  txn::Statement* transaction_ = nullptr;
  bool may_have_strays_ = false;
};

// Runs `fire`, which fires a statement's AFTER triggers, and then the triggers of the rows that the actions
// of its foreign keys wrote on nodes.
void fire_with_cascades(const std::function<void()>& fire);

// What the actions that run in `fire` share. Null if `statement` is no such action, or must fire its own.
// `runs_here` says whether this node is among those that may run its `write`.
StatementTriggers* triggers_of_cascades(const EState* statement, const Query* write, bool runs_here);

}  // namespace colocate::executor
