// A hold is a level of PostgreSQL's queue of AFTER triggers that stays open between calls. Writes join it as
// the action of a foreign key joins the statement that set it off.
#include "colocate/executor/held_triggers.hpp"

#include "colocate/executor/early_triggers.hpp"
#include "colocate/executor/protocol.hpp"
#include "colocate/executor/statement_triggers.hpp"
#include "colocate/executor/temporary_names.hpp"
#include "colocate/pg/boundary.hpp"
#include "colocate/pg/executing.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/pg/registry.hpp"
#include "colocate/pg/writing.hpp"
#include "colocate/remote/portable_tree.hpp"
#include "colocate/remote/rows.hpp"
#include "colocate/txn/statement.hpp"

namespace colocate::executor {
namespace {

struct Level {
  Hold hold;
  MemoryContext memory;
  List* tables = NIL;  // that the statement itself writes
  Strays strays;
  PostponedTriggers postponed;
  // While its triggers fire:
  remote::Request* request = nullptr;
  EState* state = nullptr;
  pg::Vector<TableWrite> cascades;
};

List* levels = NIL;  // the innermost last

// The level whose write is starting, and the one whose triggers the innermost finishing statement fires.
Level* starting = nullptr;
Level* firing = nullptr;

template <class Work>
void with_level(Level*& role, Level* level, Work&& work) {
  Level* outer = std::exchange(role, level);
  pg::with_cleanup(work, [&] { role = outer; });
}

Level* innermost(Hold hold) {
  auto* level = levels == NIL ? nullptr : static_cast<Level*>(llast(levels));
  return level && level->hold.sender == hold.sender && level->hold.serial == hold.serial ? level : nullptr;
}

Level* join(Hold hold) {
  if (Level* level = innermost(hold)) return level;
  MemoryContext memory = pg::new_context(CurTransactionContext, "colocate held triggers");
  Level* level = pg::in_context(memory, [&] { return pg::make<Level>(hold, memory); });
  pg::enlist(levels, level, memory);
  AfterTriggerBeginQuery();
  return level;
}

// A level's transition tables must outlast the subtransaction that a single relayed call may run in.
void open_transition_tables(Relation table, CmdType operation) {
  ResourceOwner owner = std::exchange(CurTransactionResourceOwner, TopTransactionResourceOwner);
  MakeTransitionCaptureState(table->trigdesc, RelationGetRelid(table), operation);
  CurTransactionResourceOwner = owner;
}

void report_rows(const TriggerData* event, Fired side) {
  const bool old_rows = side == Fired::old_rows;
  Tuplestorestate* rows = old_rows ? event->tg_oldtable : event->tg_newtable;
  const TableWrite write{RelationGetRelid(event->tg_relation), pg::operation_of(*event->tg_trigger)};
  const Trigger* reader = pg::transition_reader(event->tg_relation->trigdesc, write.operation, old_rows);
  if (rows == nullptr || reader == nullptr || reader->tgoid != event->tg_trigger->tgoid) return;

  remote::RowCodec codec(RelationGetDescr(event->tg_relation));
  remote::Writer chunk;
  tuplestore_select_read_pointer(rows, tuplestore_alloc_read_pointer(rows, EXEC_FLAG_REWIND));
  pg::for_each_row(rows, RelationGetDescr(event->tg_relation), [&](TupleTableSlot* row) {
    if (chunk.size() == 0) {
      chunk.put(side);
      write.put(chunk);
      const size_t padding = MAXALIGN(chunk.size()) - chunk.size();
      memset(chunk.extend(padding), 0, padding);
    }
    codec.put(chunk, row);
    if (chunk.size() < kChunkBytes) return;
    firing->request->reply(chunk.view());
    chunk.clear();
  });
  if (chunk.size() > 0) firing->request->reply(chunk.view());
}

// Stands in for the function of a statement trigger.
Datum hidden_trigger(FunctionCallInfo fcinfo) {
  const auto* event = reinterpret_cast<TriggerData*>(fcinfo->context);
  if (firing != nullptr && (event->tg_oldtable || event->tg_newtable)) {
    pg::boundary([&] {
      for (const Fired side : {Fired::old_rows, Fired::new_rows}) report_rows(event, side);
    });
  }
  return PointerGetDatum(nullptr);
}

// The triggers still fire, into a stand-in, so that PostgreSQL merges the transition tables of cascades.
void hide(ResultRelInfo* target, EState* state) {
  for (Trigger& trigger : pg::triggers_of(target->ri_TrigDesc)) {
    if (!pg::is_statement_trigger(trigger)) continue;
    trigger.tgqual = nullptr;
    trigger.tgenabled = TRIGGER_FIRES_ALWAYS;
    target->ri_TrigFunctions[&trigger - target->ri_TrigDesc->triggers] = {.fn_addr = hidden_trigger,
                                                                          .fn_oid = trigger.tgfoid,
                                                                          .fn_stats = TRACK_FUNC_ALL,
                                                                          .fn_mcxt = state->es_query_cxt};
  }
}

void hide_when_firing(Oid table, EState* state) {
  hide(pg::in_context(state->es_query_cxt, [&] { return pg::trigger_target(state, table); }), state);
}

void announce_cascade(const TableWrite& cascade, const TriggerDesc* triggers) {
  if (!(cascade.operation == CMD_DELETE ? triggers->trig_delete_before_statement
                                        : triggers->trig_update_before_statement)) {
    return;
  }
  remote::Writer request;
  cascade.put(request);
  remote::start(firing->hold.sender, kBeforeCascade, remote::Access::write, request.view())->finish();
}

Level* requested_level(remote::Request& request) {
  Level* level = innermost(request.body.get<Hold>());
  if (level == nullptr) elog(ERROR, "the statement's triggers are not held on this node");
  return level;
}

void serve_move_strays(remote::Request& request) { move_strays(requested_level(request)->strays); }

void serve_fire(remote::Request& request) {
  Level* level = requested_level(request);
  if (request.body.get<bool>()) txn::join_statement(NIL);
  move_strays(level->strays);
  if (const auto turns = request.body.get<uint32>(); turns > 0) {
    AfterTriggerBeginQuery();
    level->postponed.queue(turns);
  }
  level->request = &request;
  level->state = CreateExecutorState();
  for (const Oid table : pg::each<Oid>(level->tables)) hide_when_firing(table, level->state);
  fire_with_cascades([&] { with_level(firing, level, [&] { AfterTriggerEndQuery(level->state); }); });
  pg::release(level->state);
  for (const TableWrite& cascade : level->cascades) {
    remote::Writer reply;
    reply.put(Fired::cascade);
    cascade.put(reply);
    request.reply(reply.view());
  }
  level->cascades.clear();
  if (level->postponed.empty()) MemoryContextDelete(level->memory);
}

}  // namespace

const remote::Service kMoveHeldStrays("move held strays", serve_move_strays);
const remote::Service kFireHeldTriggers("fire held triggers", serve_user_code<serve_fire>);

void TableWrite::put(remote::Writer& out) const {
  remote::put_object(out, RelationRelationId, table);
  out.put(operation);
  out.put(bms_num_members(updated_columns));
  for (int column = -1; (column = bms_next_member(updated_columns, column)) >= 0;) out.put(column);
}

TableWrite TableWrite::get(remote::Reader& in) {
  TableWrite write{remote::get_object(in, RelationRelationId), in.get<CmdType>()};
  for (int left = in.get<int>(); left > 0; --left)
    write.updated_columns = bms_add_member(write.updated_columns, in.get<int>());
  return write;
}

bool TableWrite::add_to(pg::Vector<TableWrite>& writes) const {
  for (TableWrite& known : writes) {
    if (known.table != table || known.operation != operation) continue;
    known.updated_columns = bms_add_members(known.updated_columns, updated_columns);
    return false;
  }
  writes.push_back({table, operation, bms_copy(updated_columns)});
  return true;
}

void start_write(QueryDesc* write, Hold hold) {
  if (hold.joins_sender && hold.sender == catalog::this_node())
    return ExecutorStart(write, EXEC_FLAG_SKIP_TRIGGERS);
  Level* level = hold ? join(hold) : nullptr;
  for (const auto* plan : pg::each<ModifyTable>(hold ? pg::modify_plans(write->plannedstmt) : NIL)) {
    const Index root = plan->rootRelation > 0 ? plan->rootRelation : linitial_int(plan->resultRelations);
    Relation table = table_open(rt_fetch(root, write->plannedstmt->rtable)->relid, NoLock);
    open_transition_tables(table, CMD_MERGE);
    pg::in_context(level->memory,
                   [&] { level->tables = list_append_unique_oid(level->tables, RelationGetRelid(table)); });
    table_close(table, NoLock);
  }
  if (hold) level->hold = hold;
  if (hold.postpones) level->postponed.begin_write();
  with_level(starting, level, [&] { ExecutorStart(write, hold ? EXEC_FLAG_SKIP_TRIGGERS : 0); });
  skip_fired_triggers(write);
  for (auto* node : pg::each<ModifyTableState>(pg::modify_nodes(write))) {
    hide(node->rootResultRelInfo, write->estate);
    if (hold.postpones) level->postponed.take_over(node->rootResultRelInfo, write->estate);
  }
}

void with_after_triggers(EState* state, Hold hold, const std::function<void()>& store) {
  hold ? static_cast<void>(join(hold)) : AfterTriggerBeginQuery();
  store();
  if (!hold) AfterTriggerEndQuery(state);
}

Strays* held_strays() { return starting != nullptr ? &starting->strays : nullptr; }

PostponedTriggers* postponed_triggers() {
  return starting != nullptr && starting->hold.postpones ? &starting->postponed : nullptr;
}

void hide_triggers_of_cascade(QueryDesc* statement) {
  if (!firing || starting || (statement->estate->es_top_eflags & EXEC_FLAG_SKIP_TRIGGERS) == 0) return;
  const auto* write = pg::try_cast<ModifyTableState>(statement->planstate);
  if (!write || !write->rootResultRelInfo->ri_TrigDesc) return;
  ResultRelInfo* target = write->rootResultRelInfo;
  hide(target, statement->estate);

  const TableWrite cascade{RelationGetRelid(target->ri_RelationDesc), write->operation,
                           ExecGetUpdatedCols(target, statement->estate)};
  if (!pg::in_context(firing->memory, [&] { return cascade.add_to(firing->cascades); })) return;
  hide_when_firing(cascade.table, firing->state);
  announce_cascade(cascade, target->ri_TrigDesc);
}

void finish_statement(QueryDesc* statement, ExecutorFinish_hook_type next) {
  if ((statement->estate->es_top_eflags & EXEC_FLAG_SKIP_TRIGGERS) != 0) return next(statement);
  with_level(firing, nullptr, [&] { fire_with_cascades([&] { next(statement); }); });
}

}  // namespace colocate::executor
