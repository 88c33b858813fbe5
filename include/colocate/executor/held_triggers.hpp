// A node's side of the triggers of a write. It fires no statement trigger: the sender does. And it can hold
// the AFTER triggers of a statement's writes until the sender has run all of them, on all nodes.
#pragma once

#include "colocate/executor/postponed_triggers.hpp"
#include "colocate/executor/stray_rows.hpp"
#include "colocate/remote/call.hpp"

namespace colocate::executor {

// Names the statement for which nodes hold triggers. With `serial` zero they fire at the end of each write.
struct Hold {
  NodeId sender;
  uint32 serial : 30;
  uint32 joins_sender : 1;  // on the sender itself, they fire with the triggers that are firing now
  uint32 postpones : 1;     // the row triggers of this write fire when the sender says that its turn has come

  explicit operator bool() const { return serial != 0; }
};

// ExecutorStart for a write that another statement has sent, in-process too.
void start_write(QueryDesc* write, Hold hold);

// Runs `store`, which queues AFTER triggers without an executor, and then fires or holds them.
void with_after_triggers(EState* state, Hold hold, const std::function<void()>& store);

// Call the first for every statement that has started, and let the second finish every statement.
void hide_triggers_of_cascade(QueryDesc* statement);
void finish_statement(QueryDesc* statement, ExecutorFinish_hook_type next);

// Where the held write that is starting leaves its strays. Null for any other statement.
Strays* held_strays();

// Likewise for its row triggers. Null too unless its hold postpones them.
PostponedTriggers* postponed_triggers();

// The request of both is a Hold. The first moves those strays. The second does too, then fires the triggers;
// its request goes on with whether the call belongs to a txn::Statement, and with a uint32. That is zero at
// first, and in later calls the number of postponed writes whose turn it is.
extern const remote::Service kMoveHeldStrays;
extern const remote::Service kFireHeldTriggers;

// A write to one table, by the statement or by the actions of its foreign keys.
struct TableWrite {
  Oid table;
  CmdType operation;
  Bitmapset* updated_columns;

  void put(remote::Writer& out) const;
  static TableWrite get(remote::Reader& in);

  // Merges it with the same operation on the same table, if that is listed. Returns whether it is new.
  bool add_to(pg::Vector<TableWrite>& writes) const;
};

// A reply of kFireHeldTriggers is one of these and a TableWrite. Rows follow, aligned, unless it is a
// cascade.
enum class Fired : uint8 { old_rows, new_rows, cascade };

// Served by the sender, to fire the BEFORE STATEMENT triggers of the TableWrite that a cascade is about to
// do.
extern const remote::Service kBeforeCascade;

}  // namespace colocate::executor
