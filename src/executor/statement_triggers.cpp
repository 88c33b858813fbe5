#include "colocate/executor/statement_triggers.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/executor/routing.hpp"
#include "colocate/executor/write_guard.hpp"
#include "colocate/pg/boundary.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/pg/query.hpp"
#include "colocate/pg/writing.hpp"
#include "colocate/remote/frame.hpp"
#include "colocate/remote/rows.hpp"

namespace colocate::executor {
namespace {

// The target of one write, opened so that only its statement triggers can fire.
class Target {
 public:
  explicit Target(const TableWrite& write)
      : operation_(write.operation),
        state_(pg::executor_state_for(pg::empty_write(write.table, operation_, write.updated_columns))),
        info_(pg::make<ResultRelInfo>()) {
    ExecInitResultRelation(state_, info_, 1);
    if (TriggerDesc* triggers = info_->ri_TrigDesc) {
      triggers->trig_insert_after_row = triggers->trig_update_after_row = false;
      triggers->trig_delete_after_row = false;
    }
  }

  void close() { pg::release(state_); }

  void fire_before() {
    if (operation_ == CMD_INSERT) ExecBSInsertTriggers(state_, info_);
    if (operation_ == CMD_UPDATE) ExecBSUpdateTriggers(state_, info_);
    if (operation_ == CMD_DELETE) ExecBSDeleteTriggers(state_, info_);
  }

  void queue_after() {
    TransitionCaptureState* capture = transition_tables();
    if (operation_ == CMD_INSERT) ExecASInsertTriggers(state_, info_, capture);
    if (operation_ == CMD_UPDATE) ExecASUpdateTriggers(state_, info_, capture);
    if (operation_ == CMD_DELETE) ExecASDeleteTriggers(state_, info_, capture);
  }

  void add_transition_rows(Fired side, remote::Reader rows) {
    TransitionCaptureState* capture = transition_tables();
    remote::RowCodec codec(RelationGetDescr(info_->ri_RelationDesc));
    TupleTableSlot* row =
        ExecInitExtraTupleSlot(state_, RelationGetDescr(info_->ri_RelationDesc), &TTSOpsMinimalTuple);
    while (!rows.empty()) {
      codec.get(rows, row);
      capture_row(row, side, capture);
    }
  }

 private:
  TransitionCaptureState* transition_tables() const {
    return MakeTransitionCaptureState(info_->ri_TrigDesc, RelationGetRelid(info_->ri_RelationDesc),
                                      operation_);
  }

  // With row triggers off, these calls only add to the transition tables.
  void capture_row(TupleTableSlot* row, Fired side, TransitionCaptureState* capture) {
    if (operation_ == CMD_INSERT) {
      ExecARInsertTriggers(state_, info_, row, NIL, capture);
    } else if (side == Fired::new_rows) {
      ExecARUpdateTriggers(state_, info_, nullptr, nullptr, nullptr, nullptr, row, NIL, capture, false);
    } else {
      HeapTuple old_row = ExecCopySlotHeapTuple(row);
      if (operation_ == CMD_UPDATE) {
        ExecARUpdateTriggers(state_, info_, nullptr, nullptr, nullptr, old_row, nullptr, NIL, capture, false);
      } else {
        ExecARDeleteTriggers(state_, info_, nullptr, old_row, capture, false);
      }
      heap_freetuple(old_row);
    }
  }

  CmdType operation_;
  EState* state_;
  ResultRelInfo* info_;
};

template <class Test>
const Trigger* find_trigger(const Query* write, Test&& test) {
  Relation table = table_open(pg::target_of(write), RowExclusiveLock);
  const std::span<Trigger> triggers = pg::triggers_of(table->trigdesc);
  const auto found = std::find_if(triggers.begin(), triggers.end(), test);
  table_close(table, NoLock);
  return found == triggers.end() ? nullptr : &*found;
}

bool has_transition_table(const Trigger& trigger) { return trigger.tgoldtable || trigger.tgnewtable; }

// Whether the nodes have something to tell about the write when their triggers fire.
bool needs_report(const Query* write) {
  const auto reads_rows = [&](const Trigger& trigger) {
    return has_transition_table(trigger) && pg::performs(write, pg::operation_of(trigger));
  };
  return find_trigger(write, reads_rows) != nullptr ||
         ((pg::performs(write, CMD_UPDATE) || pg::performs(write, CMD_DELETE)) &&
          cascades_to_statement_triggers(pg::target_of(write)));
}

void refuse_partial_transition_tables(const Query* write) {
  const Trigger* found = find_trigger(write, [&](const Trigger& trigger) {
    return TRIGGER_FOR_ROW(trigger.tgtype) && has_transition_table(trigger) &&
           trigger.tgenabled != TRIGGER_DISABLED && pg::performs(write, pg::operation_of(trigger));
  });
  if (found == nullptr) return;
  ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("cannot fire row trigger \"%s\" for a write to several nodes", pstrdup(found->tgname)),
          errdetail("Its transition table would hold only one node's rows of \"%s\".",
                    get_rel_name(pg::target_of(write))),
          errhint("Declare the trigger FOR EACH STATEMENT."));
}

bool moves_rows(const Query* write) { return pg::performs(write, CMD_UPDATE) && may_stray(write); }

StatementTriggers* finishing = nullptr;
StatementTriggers* cascades = nullptr;

void serve_before_cascade(remote::Request& request) {
  if (finishing == nullptr) remote::Reader::malformed();
  finishing->fire_before(TableWrite::get(request.body));
}

}  // namespace

const remote::Service kBeforeCascade("before cascade", serve_before_cascade);

// Returns whether it is the statement's first such write. PostgreSQL's own record of that is out of reach
// while this node holds triggers.
bool StatementTriggers::add(const TableWrite& write) {
  return pg::in_context(memory_, [&] { return write.add_to(writes_); });
}

void StatementTriggers::fire_before(const TableWrite& write) {
  if (!add(write)) return;
  Target target(write);
  target.fire_before();
  target.close();
}

void StatementTriggers::fire_before(const Query* fragment) {
  for (auto* write : pg::each<Query>(pg::writes_in(fragment))) {
    if (!find_trigger(write, pg::is_statement_trigger)) continue;
    for (const CmdType operation : {CMD_INSERT, CMD_UPDATE, CMD_DELETE}) {
      if (pg::performs(write, operation))
        fire_before({pg::target_of(write), operation, const_cast<Bitmapset*>(pg::updated_columns(write))});
    }
  }
}

Hold StatementTriggers::hold(const Query* fragment, RowTriggers row_triggers, Company company) {
  const bool checks_may_tell = row_triggers.any_after && company != Company::none;
  bool holds = checks_may_tell && (row_triggers.after_use_tables || company != Company::other_nodes);
  bool reports = false;
  for (auto* write : pg::each<Query>(pg::writes_in(fragment))) {
    reports = reports || needs_report(write);
    holds = holds || (checks_may_tell && moves_rows(write));
  }
  if (!holds && !reports) return {};
  static uint32 serial = 0;
  while (!hold_) hold_ = {catalog::this_node(), ++serial & (PG_UINT32_MAX >> 2)};
  return {hold_.sender, hold_.serial, company == Company::other_actions, company == Company::later_rows};
}

void StatementTriggers::note_run(const Query* fragment, Hold hold, std::span<const NodeId> nodes,
                                 txn::Statement* transaction) {
  transaction_ = transaction;
  for (const NodeId node : nodes) {
    if (!hold.joins_sender || node != hold.sender) add_node(holders_, node);
    if (!hold.postpones) continue;
    if (turns_.empty() || turns_.back().node != node) turns_.push_back({node, 0});
    ++turns_.back().writes;
  }
  for (auto* write : pg::each<Query>(pg::writes_in(fragment))) {
    if (holders_.size() > 1) refuse_partial_transition_tables(write);
    may_have_strays_ = may_have_strays_ || moves_rows(write);
  }
}

void StatementTriggers::fire_on(Turn turn) {
  const NodeId node = turn.node;
  remote::Writer request;
  request.put(hold_);
  request.put(transaction_ != nullptr);
  request.put(turn.writes);
  remote::Call* call =
      transaction_ ? transaction_->start(node, kFireHeldTriggers, remote::Access::write, request.view())
                   : remote::start(node, kFireHeldTriggers, remote::Access::write, request.view());
  MemoryContext scratch = pg::new_context(CurrentMemoryContext, "colocate transition rows");
  while (const auto bytes = call->next()) {
    remote::Reader reply(*bytes);
    const auto kind = reply.get<Fired>();
    const TableWrite write = TableWrite::get(reply);
    if (kind == Fired::cascade) {
      add(write);
      continue;
    }
    const remote::Reader rows(bytes->substr(MAXALIGN(bytes->size() - reply.rest().size())));
    pg::in_context(scratch, [&] {
      Target target(write);
      target.add_transition_rows(kind, rows);
      target.close();
    });
    MemoryContextReset(scratch);
  }
  MemoryContextDelete(scratch);
}

void StatementTriggers::finish() {
  if (may_have_strays_ && holders_.size() > 1) {
    pg::Vector<remote::Call*> calls;
    for (const NodeId node : holders_)
      calls.push_back(remote::start(node, kMoveHeldStrays, remote::Access::write, remote::bytes_of(hold_)));
    remote::finish_all(calls);
  }

  // This node goes first: while it holds triggers, nothing can be added to the statement's own.
  std::partition(holders_.begin(), holders_.end(), [](NodeId node) { return node == catalog::this_node(); });
  StatementTriggers* outer = std::exchange(finishing, this);
  pg::with_cleanup(
      [&] {
        for (const NodeId node : holders_) fire_on({node, 0});
        for (const Turn turn : turns_) fire_on(turn);
      },
      [outer] { finishing = outer; });

  // The operations of one write end in the opposite order to that in which they begin.
  for (auto first = writes_.begin(); first != writes_.end();) {
    const auto end =
        std::find_if(first, writes_.end(), [&](const TableWrite& w) { return w.table != first->table; });
    for (auto write = end; write != first;) {
      Target target(*--write);
      target.queue_after();
      target.close();
    }
    first = end;
  }
}

void fire_with_cascades(const std::function<void()>& fire) {
  StatementTriggers triggers;
  StatementTriggers* outer = std::exchange(cascades, &triggers);
  pg::with_cleanup(fire, [outer] { cascades = outer; });
  if (triggers.has_work()) triggers.finish_alone();
}

void StatementTriggers::finish_alone() {
  EState* state = CreateExecutorState();
  with_after_triggers(state, {}, [&] { finish(); });
  pg::release(state);
}

StatementTriggers* triggers_of_cascades(const EState* statement, const Query* write, bool runs_here) {
  if ((statement->es_top_eflags & EXEC_FLAG_SKIP_TRIGGERS) == 0) return nullptr;
  // Joining the triggers that are firing here would uncover the statement triggers.
  return runs_here && (needs_report(write) || find_trigger(write, pg::is_statement_trigger)) ? nullptr
                                                                                             : cascades;
}

}  // namespace colocate::executor
