// What EXPLAIN shows of a fragment scan: its nodes, its exchanges and the plans that run there.
#pragma once

#include "colocate/executor/arguments.hpp"
#include "colocate/executor/protocol.hpp"

namespace colocate::executor {

struct FragmentReport;

// Totals over all loops.
struct InputReport {
  const Input* input;
  FragmentReport* producer;
  uint64 rows = 0;
  uint64 bytes = 0;
  int64 microseconds = 0;
};

struct FragmentReport {
  // An empty report for a run to fill. Null unless an EXPLAIN statement is waiting for it.
  static FragmentReport* for_analysis(const Fragment& fragment, int instrument);

  // Asks one node of the fragment, and one of each producer, how it would run it.
  static FragmentReport* for_plan(const Fragment& fragment, const List* expressions,
                                  const std::optional<Arguments>& arguments, const EState* executor,
                                  const ExplainState* out);

  InputReport& of(const Input& input);

  // A later loop's plan replaces an earlier one's.
  void set_plan(NodeId node, std::string_view text);

  ExplainRequest request;
  pg::Vector<NodeId> nodes;
  bool nodes_depend_on_keys = false;
  pg::Vector<std::pair<NodeId, pg::Vector<char>>> plans;
  pg::Vector<InputReport> inputs;
};

// Runs an EXPLAIN statement through `work`. Nodes print their plans as they finish, so the scans need its
// options before they start.
void with_explain_options(const ExplainStmt* statement, const std::function<void()>& work);

// On the node: the plan in the format asked for, as a member of an open group, not indented.
std::string_view describe_plan(QueryDesc* query, const ExplainRequest& request);

void explain_scan(const Scan& scan, const FragmentReport& report, ExplainState* out);

}  // namespace colocate::executor
