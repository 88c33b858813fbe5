// One execution of a fragment on its nodes: bringing its inputs there, starting it and reading its replies.
#pragma once

#include "colocate/executor/explain.hpp"
#include "colocate/executor/node_call.hpp"
#include "colocate/executor/statement.hpp"

namespace colocate::executor {

// Lives in the memory context that is current when it is made, as do its calls.
class Dispatch {
 public:
  // `arguments` must last through start. `report` is null unless EXPLAIN ANALYZE wants one.
  Dispatch(RunningStatement& statement, const Fragment& fragment, const Arguments& arguments,
           FragmentReport* report);

  // Runs the producers, then starts the fragment everywhere without waiting for it.
  // `is_only_work` is Scan::alone.
  void start(bool is_only_work);

  // The nodes that it runs on, once started.
  std::span<const NodeId> nodes() const { return targets_; }

  // The next chunk of rows from the nth of those nodes, valid until its next; none at its end.
  std::optional<std::string_view> next_rows(size_t index);

  // The next chunk of rows from whichever node has one; none when all have ended.
  std::optional<std::string_view> next_rows();

  // The rows that the nodes have reported as written.
  uint64 processed() const { return total_.rows; }

  // Stops the calls that have not ended, and deletes the files of the exchanges.
  void close();

 private:
  void start_together();
  void take_turns();
  bool takes_turns() const { return fragment_.in_turns && calls_.size() > 1 && partitioning_ == nullptr; }
  void end_input(NodeCall& target);
  void prepare_triggers();
  void run_producers();
  void collect_shares(Dispatch& producer, const Input& input);
  void send_spool(uint32 position, const Input& input);
  void skip_idle_nodes(const Input& input);
  void flush_if_full(NodeCall& target);
  void start_call(NodeCall& target, bool more_input);
  void enter(bool streams_input);
  std::optional<Frame> next_frame(NodeCall& source);
  std::optional<Frame> receive_frame(NodeCall& source);
  NodeCall* wait_for_source();
  void note_exchange(const Input& input, RunSummary moved);

  RunningStatement& statement_;
  const Fragment& fragment_;
  const Arguments arguments_;
  FragmentReport* report_;
  const catalog::Group& group_;
  MemoryContext memory_ = CurrentMemoryContext;

  pg::Vector<NodeId> targets_;
  pg::Vector<NodeCall> calls_;   // one for each target; those skipped go once all have started
  pg::Vector<Values> narrowed_;  // the arguments of each target, unless all get the same
  pg::Vector<NodeId> entered_;   // the targets that the statement knows of
  txn::Statement* transaction_ = nullptr;
  bool is_only_work_ = false;
  StatementTriggers* triggers_ = nullptr;  // of a write
  Hold hold_{};
  RunSummary total_{};

  const Partitioning* partitioning_ = nullptr;  // of a producer
  pg::Vector<NodeId> file_holders_;             // of a producer
  pg::Vector<Dispatch*> producers_;
  pg::Vector<remote::Call*> waiting_;
};

}  // namespace colocate::executor
