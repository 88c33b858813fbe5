#include "colocate/txn/statement.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/pg/server.hpp"
#include "colocate/remote/participants.hpp"
#include "colocate/txn/isolation.hpp"
#include "colocate/txn/one_round_cut.hpp"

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

bool includes(std::span<const NodeId> nodes, NodeId node) {
  return std::binary_search(nodes.begin(), nodes.end(), node);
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
      stamp.in_flight = commits_in_flight(node);
    }
    return start_stamped(node, stamp, service, access, request);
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
    stamp_.cut = shared_cut(snapshot, reach.nodes);
    stamp_.cut_is_shared = stamp_.cut != 0;
    if (stamp_.cut_is_shared || !needs_cut(reach)) return;
    nodes_.assign(reach.nodes.begin(), reach.nodes.end());
    stamp_.unpin = reach.one_round;
    // This node's snapshot is in use from the start, so it could not be taken again. The word to leave a gate
    // elsewhere could queue behind the statement's own call.
    const bool gated = commits_are_likely();
    if (reach.one_round && !reach.writes && !includes(nodes_, catalog::this_node()) &&
        (!gated || gate_is_here())) {
      for (const NodeId node : nodes_) remote::connection_id(node);
      one_round_ = pg::make_owned<OneRoundCut>(
          [](void* self) { return static_cast<CoordinatedStatement*>(self)->cut(); }, this, gated);
    } else {
      cut();
    }
  }

  remote::Call* start(NodeId node, const remote::Service& service, Access access,
                      std::string_view request) override {
    if (one_round_ != nullptr && access != Access::read) one_round_->give_up();
    if (one_round_ != nullptr && one_round_->is_open())
      return one_round_->start(node, stamp_, service, access, request);
    if (one_round_ != nullptr && stamp_.cut == 0) elog(ERROR, "a statement of one round has begun another");
    return StampedStatement::start(node, service, access, request);
  }

  const Stamp& stamp() const { return stamp_; }

 private:
  Stamp cut() {
    stamp_.cut = take_cut(nodes_);
    pg::on_reset(nodes_.get_allocator().context, [this] { release_cut(stamp_.cut, nodes_); });
    read_own_rows_from_cut();
    return stamp_;
  }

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

// By cut, the contexts of the statements that the coordinator has begun for nodes.
std::unordered_map<CutId, MemoryContext> begun_for_nodes;

void serve_begin(remote::Request& request) {
  const auto begin = request.body.get<Begin>();
  pg::Vector<NodeId> nodes;
  while (!request.body.empty()) nodes.push_back(request.body.get<NodeId>());
  if (const auto ended = begun_for_nodes.find(begin.ended); ended != begun_for_nodes.end())
    MemoryContextDelete(ended->second);

  CommandCounterIncrement();
  SnapshotData snapshot{};
  snapshot.curcid = begin.sees_before == InvalidCommandId ? GetCurrentCommandId(false) : begin.sees_before;
  MemoryContext memory = pg::new_context(TopTransactionContext, "colocate statement of a node");
  const Stamp stamp = pg::in_context(memory, [&] {
    return pg::make<CoordinatedStatement>(&snapshot, nullptr,
                                          Reach{nodes, NIL, false, begin.writes, begin.blind, begin.lasting})
        ->stamp();
  });
  request.reply(remote::bytes_of(stamp));
  if (stamp.cut == 0) {
    MemoryContextDelete(memory);
    return;
  }
  begun_for_nodes[stamp.cut] = memory;
  pg::on_reset(memory, [cut = stamp.cut] { begun_for_nodes.erase(cut); });
}

const remote::Service begin_service("begin statement", serve_begin);

class RelayedStatement final : public StampedStatement {
 public:
  RelayedStatement(Snapshot snapshot, Snapshot crosscheck, const Reach& reach)
      : StampedStatement(snapshot, crosscheck, reach) {
    if (reach.nodes.empty() || (reach.nodes.size() == 1 && reach.nodes[0] == catalog::this_node())) return;
    const Stamp* enclosing = reach.writes ? nullptr : enclosing_stamp(snapshot);
    const bool has_cut = enclosing != nullptr && enclosing->cut_is_shared;
    if (!has_cut && (needs_cut(reach) || !reach.one_round || IsolationUsesXactSnapshot())) {
      begin_at_coordinator(reach, enclosing);
    } else if (enclosing != nullptr) {
      stamp_.sees_before = stamp_.output = enclosing->sees_before;
      stamp_.cut = enclosing->cut;
      stamp_.cut_is_shared = has_cut;
      stamp_.cut_is_optional = true;
      stamp_.in_flight.any = true;
    } else {
      stamp_.commands = Commands::latest;
    }
  }

 private:
  void begin_at_coordinator(const Reach& reach, const Stamp* enclosing) {
    static CutId last_ended = 0;
    remote::Writer request;
    request.put(Begin{std::exchange(last_ended, 0), enclosing ? enclosing->sees_before : InvalidCommandId,
                      reach.writes, reach.blind, reach.lasting});
    for (const NodeId node : reach.nodes) request.put(node);
    const bool crosscheck = stamp_.crosscheck;
    stamp_ = remote::answer_of<Stamp>(
        remote::start(remote::coordinator(), begin_service, Access::read, request.view()));
    stamp_.crosscheck = crosscheck;
    if (stamp_.cut == 0) return;
    read_own_rows_from_cut();
    // The coordinator's word to unpin waits until the call that is being served has ended.
    pg::on_reset(CurrentMemoryContext, [cut = stamp_.cut] { unpin(last_ended = cut); });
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
  if (ActivePortal == nullptr || list_length(ActivePortal->stmts) != 1 ||
      static_cast<PlannedStmt*>(linitial(ActivePortal->stmts))->utilityStmt != nullptr) {
    return false;
  }
  // Only a portal of the extended protocol is visible; the Query message commits by itself.
  return context != nullptr ? pg::sync_comes_next() : !ActivePortal->visible && ActivePortal->name[0] == '\0';
}

}  // namespace colocate::txn
