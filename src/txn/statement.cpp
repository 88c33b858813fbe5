#include "colocate/txn/statement.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/pg/server.hpp"
#include "colocate/remote/participants.hpp"
#include "colocate/txn/isolation.hpp"
#include "colocate/txn/one_round_cut.hpp"
#include "colocate/txn/serializable.hpp"
#include "colocate/txn/shared_cut.hpp"

extern "C" {
#include "tcop/pquery.h"
}

namespace colocate::txn {
namespace {

using remote::Access;

bool needs_cut(const Reach& reach) {
  const bool one_other = reach.nodes.size() == 1 && reach.nodes[0] != catalog::this_node();
  return (reach.nodes.size() > 1 || (reach.lasting && one_other)) && !reach.blind &&
         !IsolationUsesXactSnapshot();
}

// What statements have in common: a stamp for other nodes, and snapshots for this one.
class StampedStatement : public Statement {
 public:
  Snapshot local_snapshot() const override { return snapshot_; }

  remote::Call* start(NodeId node, const remote::Service& service, Access access,
                      std::string_view request) override {
    Stamp stamp = stamp_;
    if (node == catalog::this_node()) {
      stamp = {.own_snapshot = snapshot_,
               .own_crosscheck = crosscheck_,
               .sees_before = snapshot_->curcid,
               .output = output_,
               .commands = Commands::callees,
               .writes = stamp_.writes};
    } else if (stamp.cut == 0) {
      stamp.horizon.in_flight = commits_in_flight(node);
    }
    return start_stamped(node, stamp, service, access, request);
  }

  remote::Call* start_here(LocalRead read, std::string_view request) override {
    return read(request, snapshot_, crosscheck_);
  }

 protected:
  StampedStatement(Snapshot snapshot, Snapshot crosscheck, const Reach& reach)
      : snapshot_(snapshot), crosscheck_(crosscheck), output_(GetCurrentCommandId(reach.writes)) {
    stamp_.sees_before = snapshot->curcid;
    stamp_.output = output_;
    stamp_.writes = reach.writes;
    stamp_.crosscheck = crosscheck != nullptr;
  }
  ~StampedStatement() = default;

  void read_own_rows_from_cut() {
    Snapshot pinned = pinned_snapshot(stamp_.cut);
    if (pinned == nullptr) return;
    pinned->curcid = snapshot_->curcid;
    snapshot_ = pinned;
  }

  Stamp stamp_{};

 private:
  Snapshot snapshot_;
  const Snapshot crosscheck_;
  const CommandId output_;
};

class CoordinatedStatement final : public StampedStatement {
 public:
  CoordinatedStatement(Snapshot snapshot, Snapshot crosscheck, const Reach& reach)
      : StampedStatement(snapshot, crosscheck, reach) {
    check_isolation(reach.nodes);
    if (const auto shared = shared_cut(snapshot)) {
      stamp_.cut = shared->cut;
      stamp_.cut_is_shared = true;
    }
    if (stamp_.cut_is_shared || !needs_cut(reach)) return;
    nodes_.assign(reach.nodes.begin(), reach.nodes.end());
    stamp_.unpin = reach.one_round;
    if (reach.one_round && !reach.writes && !reads_standby(nodes_) && !IsInParallelMode()) {
      for (const NodeId node : nodes_) remote::connection_id(node);
      one_round_ = pg::make_owned<OneRoundCut>(stamp_, nodes_);
      return;
    }
    stamp_.cut = take_cut(nodes_);
    pg::on_reset(CurrentMemoryContext, [this] { release_cut(stamp_.cut, nodes_); });
    read_own_rows_from_cut();
  }

  remote::Call* start(NodeId node, const remote::Service& service, Access access,
                      std::string_view request) override {
    claim_for_serializable(node);
    if (one_round_ != nullptr) {
      if (access == Access::read && node != catalog::this_node())
        return one_round_->start(node, service, request);
      stamp_.cut = one_round_->give_up();
      if (stamp_.cut == 0) elog(ERROR, "a statement of one round has begun another");
      read_own_rows_from_cut();
    }
    return StampedStatement::start(node, service, access, request);
  }

  remote::Call* start_here(LocalRead read, std::string_view request) override {
    claim_for_serializable(catalog::this_node());
    return one_round_ ? one_round_->start_here(read, request) : StampedStatement::start_here(read, request);
  }

  const Stamp& stamp() const { return stamp_; }

 private:
  pg::Vector<NodeId> nodes_;
  OneRoundCut* one_round_ = nullptr;
};

// A statement of a function or trigger that runs on a node. The coordinator begins it, unless it is one call.

struct Begin {
  CutId ended;            // the cut of an earlier statement that the node is done with, or zero
  CommandId sees_before;  // or InvalidCommandId for all that has been done
  bool writes;
  bool blind;
  bool lasting;
  uint8 padding;
};

void serve_begin(remote::Request& request) {
  const auto begin = request.body.get<Begin>();
  pg::Vector<NodeId> nodes;
  while (!request.body.empty()) nodes.push_back(request.body.get<NodeId>());
  for (const NodeId node : nodes) claim_for_serializable(node);

  CommandCounterIncrement();
  SnapshotData snapshot{};
  snapshot.curcid = begin.sees_before == InvalidCommandId ? GetCurrentCommandId(false) : begin.sees_before;
  const Reach reach{nodes, NIL, false, begin.writes, begin.blind, begin.lasting};
  hold_for_node(begin.ended, [&] {
    const Stamp& stamp = pg::make<CoordinatedStatement>(&snapshot, nullptr, reach)->stamp();
    request.reply(remote::bytes_of(stamp));
    return stamp.cut;
  });
}

const remote::Service begin_service("begin statement", serve_begin);

class RelayedStatement final : public StampedStatement {
 public:
  RelayedStatement(Snapshot snapshot, Snapshot crosscheck, const Reach& reach)
      : StampedStatement(snapshot, crosscheck, reach) {
    if (reach.nodes.empty() || (reach.nodes.size() == 1 && reach.nodes[0] == catalog::this_node())) return;
    const Stamp* enclosing = reach.writes ? nullptr : enclosing_stamp(snapshot);
    const auto shared = shared_cut(snapshot);
    if (shared && !(reach.writes && is_statements(snapshot))) {
      stamp_.sees_before = stamp_.output = shared->sees_before;
      stamp_.cut = shared->cut;
      stamp_.cut_is_shared = true;
    } else if (needs_cut(reach) || !reach.one_round || IsolationUsesXactSnapshot()) {
      begin_at_coordinator(reach, enclosing);
    } else if (enclosing != nullptr) {
      stamp_.sees_before = stamp_.output = enclosing->sees_before;
      stamp_.cut = enclosing->cut;
      stamp_.cut_is_optional = true;
      stamp_.horizon.in_flight.any = true;
    } else {
      stamp_.commands = Commands::latest;
    }
  }

 private:
  void begin_at_coordinator(const Reach& reach, const Stamp* enclosing) {
    remote::Writer request;
    request.put(Begin{take_returned_cut(), enclosing ? enclosing->sees_before : InvalidCommandId,
                      reach.writes, reach.blind, reach.lasting});
    for (const NodeId node : reach.nodes) request.put(node);
    const bool crosscheck = stamp_.crosscheck;
    stamp_ = remote::answer_of<Stamp>(
        remote::start(remote::coordinator(), begin_service, Access::read, request.view()));
    stamp_.crosscheck = crosscheck;
    if (stamp_.cut == 0) return;
    read_own_rows_from_cut();
    return_cut_on_reset(stamp_.cut);
  }
};

}  // namespace

Statement* Statement::begin(Snapshot snapshot, Snapshot crosscheck, const Reach& reach) {
  if (remote::serving()) return pg::make<RelayedStatement>(snapshot, crosscheck, reach);
  return pg::make<CoordinatedStatement>(snapshot, crosscheck, reach);
}

bool statement_is_whole_transaction() {
  if (IsTransactionBlock() || IsSubTransaction() || remote::serving() || !remote::transaction_is_untouched())
    return false;
  // A function's statement has a context line of its own, or runs in a portal of its own.
  const ErrorContextCallback* context = error_context_stack;
  if (context != nullptr && (context->callback != ParamsErrorCallback || context->previous != nullptr))
    return false;
  if (ActivePortal == nullptr || list_length(ActivePortal->stmts) != 1) return false;
  const Node* command = static_cast<PlannedStmt*>(linitial(ActivePortal->stmts))->utilityStmt;
  if (command != nullptr && !IsA(command, CallStmt)) return false;
  // Only a portal of the extended protocol is visible; the Query message commits by itself.
  return context != nullptr ? pg::sync_comes_next() : !ActivePortal->visible && ActivePortal->name[0] == '\0';
}

}  // namespace colocate::txn
