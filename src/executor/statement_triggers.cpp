#include "colocate/executor/statement_triggers.hpp"

#include "colocate/pg/nodes.hpp"
#include "colocate/pg/writing.hpp"

namespace colocate::executor {
namespace {

using pg::is_statement_trigger;
using pg::operation_of;
using pg::triggers_of;

bool is_row_trigger_with_transition_table(const Trigger& trigger) {
  return TRIGGER_FOR_ROW(trigger.tgtype) && (trigger.tgoldtable || trigger.tgnewtable);
}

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

  void close() { pg::release(state_); }

  void fire_before(CmdType operation) {
    if (operation == CMD_INSERT) ExecBSInsertTriggers(state_, info_);
    if (operation == CMD_UPDATE) ExecBSUpdateTriggers(state_, info_);
    if (operation == CMD_DELETE) ExecBSDeleteTriggers(state_, info_);
  }

  void queue_after(CmdType operation, std::span<const NodeId> nodes) {
    if (nodes.size() > 1) refuse_partial_transition_tables(operation);
    TransitionCaptureState* capture =
        MakeTransitionCaptureState(info_->ri_TrigDesc, RelationGetRelid(info_->ri_RelationDesc), operation);
    for (const Side side : {Side::old_rows, Side::new_rows}) {
      if (!has_transition_table(info_->ri_TrigDesc, operation, side)) continue;
      auto add = [&](TupleTableSlot* row) { capture_row(row, operation, side, capture); };
      for (const NodeId node : nodes)
        fetch_transition_rows(node, info_->ri_RelationDesc, operation, side, std::ref(add));
    }
    if (operation == CMD_INSERT) ExecASInsertTriggers(state_, info_, capture);
    if (operation == CMD_UPDATE) ExecASUpdateTriggers(state_, info_, capture);
    if (operation == CMD_DELETE) ExecASDeleteTriggers(state_, info_, capture);
  }

 private:
  void refuse_partial_transition_tables(CmdType operation) const {
    for (const Trigger& trigger : triggers_of(info_->ri_TrigDesc)) {
      if (!is_row_trigger_with_transition_table(trigger) || trigger.tgenabled == TRIGGER_DISABLED ||
          operation_of(trigger) != operation) {
        continue;
      }
      ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
              errmsg("cannot fire row trigger \"%s\" for a write to several nodes", trigger.tgname),
              errdetail("Its transition table would hold only one node's rows of \"%s\".",
                        RelationGetRelationName(info_->ri_RelationDesc)),
              errhint("Declare the trigger FOR EACH STATEMENT."));
    }
  }

  // With row triggers off, these calls only add to the transition tables.
  void capture_row(TupleTableSlot* row, CmdType operation, Side side, TransitionCaptureState* capture) {
    if (operation == CMD_INSERT) {
      ExecARInsertTriggers(state_, info_, row, NIL, capture);
    } else if (side == Side::new_rows) {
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

bool needs_sender(const TriggerDesc* table_triggers) {
  const std::span<Trigger> triggers = triggers_of(table_triggers);
  return std::any_of(triggers.begin(), triggers.end(), [](const Trigger& trigger) {
    return is_statement_trigger(trigger) || is_row_trigger_with_transition_table(trigger);
  });
}

}  // namespace

StatementTriggers* StatementTriggers::find(const Query* fragment) {
  StatementTriggers found;
  for (auto* write : pg::each<Query>(pg::writes_in(fragment))) {
    Relation table = table_open(pg::target_of(write), RowExclusiveLock);
    if (needs_sender(table->trigdesc)) found.writes_ = lappend(found.writes_, write);
    if (table->trigdesc && (pg::performs(write, CMD_UPDATE) || pg::performs(write, CMD_DELETE))) {
      found.cascades_ = found.cascades_ || cascades_to_statement_triggers(RelationGetRelid(table));
    }
    table_close(table, NoLock);
  }
  return found.writes_ != NIL || found.cascades_ ? pg::make<StatementTriggers>(found) : nullptr;
}

void StatementTriggers::fire_before() {
  for (auto* write : pg::each<Query>(writes_)) {
    Target target(write);
    for (const CmdType operation : {CMD_INSERT, CMD_UPDATE, CMD_DELETE}) {
      if (pg::performs(write, operation)) target.fire_before(operation);
    }
    target.close();
  }
}

void StatementTriggers::queue_after(std::span<const NodeId> nodes) {
  for (auto* write : pg::each<Query>(writes_)) {
    Target target(write);
    for (const CmdType operation : {CMD_DELETE, CMD_UPDATE, CMD_INSERT}) {
      if (pg::performs(write, operation)) target.queue_after(operation, nodes);
    }
    target.close();
  }
  if (!cascades_) return;
  for (const Cascade& cascade : fetch_cascades(nodes)) {
    Target target(pg::empty_write(cascade.table, cascade.operation, cascade.updated_columns));
    target.fire_before(cascade.operation);
    target.queue_after(cascade.operation, cascade.nodes);
    target.close();
  }
}

}  // namespace colocate::executor
