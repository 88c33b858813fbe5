// The start of a statement whose plan may reach other nodes.
#pragma once

#include "colocate/executor/arguments.hpp"
#include "colocate/executor/statement_triggers.hpp"
#include "colocate/txn/statement.hpp"

namespace colocate::executor {

// Wraps the rest of ExecutorStart. If the plan has fragment scans, it works out their reach, begins the
// txn::Statement and lets this node's own scans use its snapshot.
void start_statement(QueryDesc* query, int eflags, ExecutorStart_hook_type next);

// Call before ExecutorFinish. It ends the writes that the statement has sent to nodes.
void finish_writes(QueryDesc* query);

// Records a finished plan's fragment scans (CustomScan nodes, anywhere in it) for start_statement.
// `reads_own_rows` says whether the plan also scans this node's home or reference tables. A `cursor` must
// take its snapshots when it opens.
void list_scans(PlannedStmt* plan, List* scans, bool reads_own_rows, bool cursor);

// colocate.single_node_only
inline bool single_node_only = false;

// Fails if that setting forbids a statement to use all of `nodes`.
void check_single_node(std::span<const NodeId> nodes);
void check_second_node(NodeId node);  // this one being the first

// What a statement has done on the nodes so far.
struct Summary {
  struct KeyPart {
    Oid type;
    NullableDatum value;
  };

  pg::Vector<NodeId> nodes;  // sorted
  uint64 bytes = 0;          // sent, received and exchanged
  List* exchanges = NIL;     // of Input, each once, leaving out the rows of an INSERT

  // Set if every fragment was pinned to one and the same key.
  bool has_key = false;
  GroupId group = 0;
  Token token = 0;
  pg::Vector<KeyPart> key;
};

// Null if the statement's plan has no fragment scans. Valid until ExecutorEnd.
const Summary* summary(const QueryDesc* query);

// What the fragment scans of one running statement share.
class RunningStatement {
 public:
  explicit RunningStatement(const PlannedStmt* plan) : plan_(plan) {}

  static RunningStatement* of(const EState* state);

  // The group as it was when the statement first needed it.
  const catalog::Group& group(GroupId id);

  // Announces that a fragment is about to run on `nodes`, and gives the txn::Statement for its calls. A
  // plan's only scan gets one for exactly these nodes, in the current context.
  txn::Statement* enter(const Fragment& fragment, const Arguments& arguments, std::span<const NodeId> nodes,
                        bool streams_input);

  // Its own, unless it is the action of a foreign key.
  StatementTriggers& triggers_for(const Fragment& write);

  bool has_several_writes() const { return plan_->hasModifyingCTE || writes_row_by_row_; }

  const EState* executor() const { return executor_; }

  const Oid opener = GetUserId();  // a cursor may be read by another role
  Summary summary;
  StatementTriggers triggers;

 private:
  friend void start_statement(QueryDesc* query, int eflags, ExecutorStart_hook_type next);

  void begin_early(QueryDesc* query);
  void attach(EState* executor);
  void prepare_row_by_row();
  void note_key(const Targets& targets, const Arguments& arguments);

  const PlannedStmt* plan_;
  MemoryContext memory_ = CurrentMemoryContext;
  EState* executor_ = nullptr;
  txn::Statement* early_ = nullptr;
  pg::Vector<const catalog::Group*> groups_;
  bool writes_row_by_row_ = false;
  RunningStatement* next_ = nullptr;
};

}  // namespace colocate::executor
