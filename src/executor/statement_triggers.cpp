#include "colocate/executor/statement_triggers.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/executor/routing.hpp"
#include "colocate/executor/write_guard.hpp"
#include "colocate/pg/boundary.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/pg/writing.hpp"
#include "colocate/remote/frame.hpp"
#include "colocate/remote/rows.hpp"

namespace colocate::executor {
namespace {

// The target of one write, opened so that only its statement triggers can fire.
class Target {
 public:
  explicit Target(const Query* write)
      : state_(pg::executor_state_for(write)), info_(pg::make<ResultRelInfo>()) {
    ExecInitResultRelation(state_, info_, write->resultRelation);
    if (TriggerDesc* triggers = info_->ri_TrigDesc) {
      triggers->trig_insert_after_row = triggers->trig_update_after_row = false;
      triggers->trig_delete_after_row = false;
    }
  }

  explicit Target(const TableWrite& write)
      : Target(pg::empty_write(write.table, write.operation, write.updated_columns)) {}

  void close() { pg::release(state_); }

  void fire_before(CmdType operation) {
    if (operation == CMD_INSERT) ExecBSInsertTriggers(state_, info_);
    if (operation == CMD_UPDATE) ExecBSUpdateTriggers(state_, info_);
    if (operation == CMD_DELETE) ExecBSDeleteTriggers(state_, info_);
  }

  void queue_after(CmdType operation) {
    TransitionCaptureState* capture = transition_tables(operation);
    if (operation == CMD_INSERT) ExecASInsertTriggers(state_, info_, capture);
    if (operation == CMD_UPDATE) ExecASUpdateTriggers(state_, info_, capture);
    if (operation == CMD_DELETE) ExecASDeleteTriggers(state_, info_, capture);
  }

  void add_transition_rows(CmdType operation, Fired side, remote::Reader rows) {
    TransitionCaptureState* capture = transition_tables(operation);
    remote::RowCodec codec(RelationGetDescr(info_->ri_RelationDesc));
    TupleTableSlot* row =
        ExecInitExtraTupleSlot(state_, RelationGetDescr(info_->ri_RelationDesc), &TTSOpsMinimalTuple);
    while (!rows.empty()) {
      codec.get(rows, row);
      capture_row(row, operation, side, capture);
    }
  }

 private:
  TransitionCaptureState* transition_tables(CmdType operation) const {
    return MakeTransitionCaptureState(info_->ri_TrigDesc, RelationGetRelid(info_->ri_RelationDesc),
                                      operation);
  }

  // With row triggers off, these calls only add to the transition tables.
  void capture_row(TupleTableSlot* row, CmdType operation, Fired side, TransitionCaptureState* capture) {
    if (operation == CMD_INSERT) {
      ExecARInsertTriggers(state_, info_, row, NIL, capture);
    } else if (side == Fired::new_rows) {
      ExecARUpdateTriggers(state_, info_, nullptr, nullptr, nullptr, nullptr, row, NIL, capture, false);
    } else {
      HeapTuple old_row = ExecCopySlotHeapTuple(row);
      if (operation == CMD_UPDATE) {
        ExecARUpdateTriggers(state_, info_, nullptr, nullptr, nullptr, old_row, nullptr, NIL, capture, false);
      } else {
        ExecARDeleteTriggers(state_, info_, nullptr, old_row, capture, false);
      }
      heap_freetuple(old_row);
    }
  }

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

StatementTriggers* finishing = nullptr;

void serve_before_cascade(remote::Request& request) {
  if (finishing == nullptr) remote::Reader::malformed();
  finishing->fire_before(TableWrite::get(request.body));
}

}  // namespace

const remote::Service kBeforeCascade("before cascade", serve_before_cascade);

// PostgreSQL's own record of that is out of reach while this node holds triggers.
bool StatementTriggers::is_first(const TableWrite& write) {
  if (std::any_of(begun_.begin(), begun_.end(),
                  [&](const TableWrite& other) { return other.is_like(write); }))
    return false;
  begun_.push_back({write.table, write.operation});
  return true;
}

void StatementTriggers::fire_before(const TableWrite& write) {
  if (!is_first(write)) return;
  Target target(write);
  target.fire_before(write.operation);
  target.close();
}

void StatementTriggers::fire_before(const Query* fragment) {
  for (auto* write : pg::each<Query>(pg::writes_in(fragment))) {
    if (list_member_ptr(writes_, write) || !find_trigger(write, pg::is_statement_trigger)) continue;
    pg::in_context(memory_, [&] { writes_ = lappend(writes_, write); });
    Target target(write);
    for (const CmdType operation : {CMD_INSERT, CMD_UPDATE, CMD_DELETE}) {
      if (pg::performs(write, operation) && is_first({pg::target_of(write), operation}))
        target.fire_before(operation);
    }
    target.close();
  }
}

Hold StatementTriggers::hold(const Query* fragment, RowTriggers row_triggers, Company company) {
  bool holds = (row_triggers.after_use_tables && company != Company::none) ||
               (row_triggers.any_after && company == Company::other_writes);
  for (auto* write : pg::each<Query>(pg::writes_in(fragment))) holds = holds || needs_report(write);
  if (!holds) return {};
  static uint32 last_serial = 0;
  while (!hold_) hold_ = {catalog::this_node(), ++last_serial};
  return hold_;
}

void StatementTriggers::note_run(const Query* fragment, std::span<const NodeId> nodes,
                                 txn::Statement* transaction) {
  transaction_ = transaction;
  for (const NodeId node : nodes) add_node(holders_, node);
  for (auto* write : pg::each<Query>(pg::writes_in(fragment))) {
    if (holders_.size() > 1) refuse_partial_transition_tables(write);
    may_have_strays_ = may_have_strays_ || (pg::performs(write, CMD_UPDATE) && may_stray(write));
  }
}

void StatementTriggers::fire_on(NodeId node) {
  remote::Call* call =
      transaction_->start(node, kFireHeldTriggers, remote::Access::write, remote::bytes_of(hold_));
  MemoryContext scratch = pg::new_context(CurrentMemoryContext, "colocate transition rows");
  while (const auto bytes = call->next()) {
    remote::Reader reply(*bytes);
    const auto kind = reply.get<Fired>();
    const TableWrite write = TableWrite::get(reply);
    if (kind == Fired::cascade) {
      writes_ = lappend(writes_, pg::empty_write(write.table, write.operation, write.updated_columns));
      continue;
    }
    const remote::Reader rows(bytes->substr(MAXALIGN(bytes->size() - reply.rest().size())));
    pg::in_context(scratch, [&] {
      Target target(write);
      target.add_transition_rows(write.operation, kind, rows);
      target.close();
    });
    MemoryContextReset(scratch);
  }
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
        for (const NodeId node : holders_) fire_on(node);
      },
      [outer] { finishing = outer; });

  for (auto* write : pg::each<Query>(writes_)) {
    Target target(write);
    for (const CmdType operation : {CMD_DELETE, CMD_UPDATE, CMD_INSERT}) {
      if (pg::performs(write, operation)) target.queue_after(operation);
    }
    target.close();
  }
}

}  // namespace colocate::executor
