#include "colocate/executor/statement_triggers.hpp"

#include "colocate/pg/nodes.hpp"
#include "colocate/pg/writing.hpp"
#include "colocate/remote/call.hpp"
#include "colocate/remote/portable_tree.hpp"
#include "colocate/remote/rows.hpp"

namespace colocate::executor {
namespace {

constexpr size_t kChunkBytes = size_t{64} * 1024;

enum class Side : uint8 { old_rows, new_rows };

using pg::triggers_of;

bool is_statement_trigger(const Trigger& trigger) {
  return !TRIGGER_FOR_ROW(trigger.tgtype) && !TRIGGER_FOR_TRUNCATE(trigger.tgtype);
}

bool has_transition_table(const Trigger& trigger) { return trigger.tgoldtable || trigger.tgnewtable; }

// A trigger with a transition table has exactly one event.
CmdType operation_of(const Trigger& trigger) {
  if (TRIGGER_FOR_INSERT(trigger.tgtype)) return CMD_INSERT;
  return TRIGGER_FOR_UPDATE(trigger.tgtype) ? CMD_UPDATE : CMD_DELETE;
}

// The first statement trigger that asks for this transition table, if any.
Trigger* first_reader(const TriggerDesc* triggers, CmdType operation, Side side) {
  for (Trigger& trigger : triggers_of(triggers)) {
    const char* name = side == Side::old_rows ? trigger.tgoldtable : trigger.tgnewtable;
    if (name && is_statement_trigger(trigger) && operation_of(trigger) == operation) return &trigger;
  }
  return nullptr;
}

// One node's part of a transition table, kept until the sender of the fragment fetches it.
struct KeptRows {
  Oid table;
  CmdType operation;
  Side side;
  MemoryContext context;
  Tuplestorestate* rows;
};

// Statements nest, so the last match is the one that a fetch means.
List* kept_rows = NIL;

KeptRows* start_keeping(Oid table, CmdType operation, Side side) {
  MemoryContext context = pg::new_context(CurTransactionContext, "colocate transition rows");
  auto* kept = pg::in_context(context, [&] {
    ResourceOwner owner = std::exchange(CurrentResourceOwner, CurTransactionResourceOwner);
    Tuplestorestate* rows = tuplestore_begin_heap(false, false, work_mem);
    CurrentResourceOwner = owner;
    return pg::make<KeptRows>(table, operation, side, context, rows);
  });
  pg::in_context(TopMemoryContext, [&] { kept_rows = lappend(kept_rows, kept); });
  pg::on_reset(context, [kept] { kept_rows = list_delete_ptr(kept_rows, kept); });
  return kept;
}

template <class Visit>
void for_each_row(Tuplestorestate* rows, TupleDesc columns, Visit&& visit) {
  TupleTableSlot* row = MakeSingleTupleTableSlot(columns, &TTSOpsMinimalTuple);
  tuplestore_select_read_pointer(rows, tuplestore_alloc_read_pointer(rows, EXEC_FLAG_REWIND));
  tuplestore_rescan(rows);
  while (tuplestore_gettupleslot(rows, true, false, row)) visit(row);
  ExecDropSingleTupleTableSlot(row);
}

// Stands in for the function of a hidden trigger. Its fn_extra lists the KeptRows that it fills.
Datum hidden_trigger(FunctionCallInfo fcinfo) {
  const auto* event = reinterpret_cast<TriggerData*>(fcinfo->context);
  for (auto* kept : pg::each<KeptRows>(static_cast<List*>(fcinfo->flinfo->fn_extra))) {
    Tuplestorestate* rows = kept->side == Side::old_rows ? event->tg_oldtable : event->tg_newtable;
    if (!rows) continue;
    for_each_row(rows, RelationGetDescr(event->tg_relation),
                 [&](TupleTableSlot* row) { tuplestore_puttupleslot(kept->rows, row); });
  }
  return PointerGetDatum(nullptr);
}

bool performs(const ModifyTableState* write, CmdType operation) {
  if (write->operation == CMD_MERGE) {
    const int flag = operation == CMD_INSERT   ? MERGE_INSERT
                     : operation == CMD_UPDATE ? MERGE_UPDATE
                                               : MERGE_DELETE;
    return (write->mt_merge_subcommands & flag) != 0;
  }
  return write->operation == operation ||
         (operation == CMD_UPDATE &&
          pg::node_cast<ModifyTable>(write->ps.plan)->onConflictAction == ONCONFLICT_UPDATE);
}

// The triggers still fire, into a stand-in, so that a cascade back into the table finds them done.
void hide(ModifyTableState* write) {
  ResultRelInfo* target = write->rootResultRelInfo;
  TriggerDesc* triggers = target->ri_TrigDesc;
  const auto function_of = [&](const Trigger& trigger) -> FmgrInfo& {
    return target->ri_TrigFunctions[&trigger - triggers->triggers];
  };
  for (Trigger& trigger : triggers_of(triggers)) {
    if (!is_statement_trigger(trigger)) continue;
    trigger.tgqual = nullptr;
    trigger.tgenabled = TRIGGER_FIRES_ALWAYS;
    function_of(trigger) = {.fn_addr = hidden_trigger,
                            .fn_oid = trigger.tgfoid,
                            .fn_stats = TRACK_FUNC_ALL,
                            .fn_mcxt = CurrentMemoryContext};
  }
  for (const CmdType operation : {CMD_INSERT, CMD_UPDATE, CMD_DELETE}) {
    for (const Side side : {Side::old_rows, Side::new_rows}) {
      const Trigger* reader = first_reader(triggers, operation, side);
      if (!reader || !performs(write, operation)) continue;
      void*& fills = function_of(*reader).fn_extra;
      fills = lappend(static_cast<List*>(fills),
                      start_keeping(RelationGetRelid(target->ri_RelationDesc), operation, side));
    }
  }
}

void serve_transition_rows(remote::Request& request) {
  const Oid table = remote::get_object(request.body, RelationRelationId);
  const auto operation = request.body.get<CmdType>();
  const auto side = request.body.get<Side>();
  KeptRows* last = nullptr;
  for (auto* kept : pg::each<KeptRows>(kept_rows)) {
    if (kept->table == table && kept->operation == operation && kept->side == side) last = kept;
  }
  if (!last) return;

  Relation relation = table_open(table, AccessShareLock);
  remote::RowCodec codec(RelationGetDescr(relation));
  remote::Writer chunk;
  for_each_row(last->rows, RelationGetDescr(relation), [&](TupleTableSlot* row) {
    codec.put(chunk, row);
    if (chunk.size() < kChunkBytes) return;
    request.reply(chunk.view());
    chunk.clear();
  });
  if (chunk.size() > 0) request.reply(chunk.view());
  table_close(relation, NoLock);
  tuplestore_end(last->rows);
  MemoryContextDelete(last->context);
}

const remote::Service kTransitionRows("transition rows", serve_transition_rows);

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
      if (!first_reader(info_->ri_TrigDesc, operation, side)) continue;
      for (const NodeId node : nodes) fetch_rows(node, operation, side, capture);
    }
    if (operation == CMD_INSERT) ExecASInsertTriggers(state_, info_, capture);
    if (operation == CMD_UPDATE) ExecASUpdateTriggers(state_, info_, capture);
    if (operation == CMD_DELETE) ExecASDeleteTriggers(state_, info_, capture);
  }

 private:
  void refuse_partial_transition_tables(CmdType operation) const {
    for (const Trigger& trigger : triggers_of(info_->ri_TrigDesc)) {
      if (!TRIGGER_FOR_ROW(trigger.tgtype) || !has_transition_table(trigger) ||
          trigger.tgenabled == TRIGGER_DISABLED || operation_of(trigger) != operation) {
        continue;
      }
      ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
              errmsg("cannot fire row trigger \"%s\" for a write to several nodes", trigger.tgname),
              errdetail("Its transition table would hold only one node's rows of \"%s\".",
                        RelationGetRelationName(info_->ri_RelationDesc)),
              errhint("Declare the trigger FOR EACH STATEMENT."));
    }
  }

  void fetch_rows(NodeId node, CmdType operation, Side side, TransitionCaptureState* capture) {
    remote::Writer request;
    remote::put_object(request, RelationRelationId, RelationGetRelid(info_->ri_RelationDesc));
    request.put(operation);
    request.put(side);
    remote::Call* call = remote::start(node, kTransitionRows, remote::Access::read, request.view());

    TupleDesc columns = RelationGetDescr(info_->ri_RelationDesc);
    remote::RowCodec codec(columns);
    TupleTableSlot* row = ExecInitExtraTupleSlot(state_, columns, &TTSOpsMinimalTuple);
    while (const auto reply = call->next()) {
      for (remote::Reader chunk(*reply); !chunk.empty();) {
        codec.get(chunk, row);
        capture_row(row, operation, side, capture);
      }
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

bool needs_sender(const Query* write) {
  Relation table = table_open(pg::target_of(write), RowExclusiveLock);
  const std::span<Trigger> triggers = triggers_of(table->trigdesc);
  const bool found = std::any_of(triggers.begin(), triggers.end(), [](const Trigger& trigger) {
    return is_statement_trigger(trigger) || has_transition_table(trigger);
  });
  table_close(table, NoLock);
  return found;
}

}  // namespace

StatementTriggers* StatementTriggers::find(const Query* fragment) {
  StatementTriggers* found = nullptr;
  for (auto* write : pg::each<Query>(pg::writes_in(fragment))) {
    if (!needs_sender(write)) continue;
    if (!found) found = pg::make<StatementTriggers>();
    found->writes_ = lappend(found->writes_, write);
  }
  return found;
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
}

void hide_statement_triggers(QueryDesc* fragment) {
  pg::in_context(fragment->estate->es_query_cxt, [&] {
    for (auto* write : pg::each<ModifyTableState>(pg::modify_nodes(fragment))) {
      if (write->rootResultRelInfo->ri_TrigDesc) hide(write);
    }
  });
}

}  // namespace colocate::executor
