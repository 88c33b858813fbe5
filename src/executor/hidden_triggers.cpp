#include "colocate/executor/hidden_triggers.hpp"

#include "colocate/executor/protocol.hpp"
#include "colocate/pg/boundary.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/pg/registry.hpp"
#include "colocate/pg/writing.hpp"
#include "colocate/remote/call.hpp"
#include "colocate/remote/portable_tree.hpp"
#include "colocate/remote/rows.hpp"

namespace colocate::executor {
namespace {

using pg::is_statement_trigger;
using pg::operation_of;
using pg::triggers_of;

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
  pg::enlist(kept_rows, kept, context);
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

FmgrInfo& function_of(const ResultRelInfo* target, const Trigger& trigger) {
  return target->ri_TrigFunctions[&trigger - target->ri_TrigDesc->triggers];
}

// The triggers still fire, into a stand-in, so that PostgreSQL merges the transition tables of cascades.
void hide(ResultRelInfo* target) {
  for (Trigger& trigger : triggers_of(target->ri_TrigDesc)) {
    if (!is_statement_trigger(trigger) || function_of(target, trigger).fn_addr == hidden_trigger) continue;
    trigger.tgqual = nullptr;
    trigger.tgenabled = TRIGGER_FIRES_ALWAYS;
    function_of(target, trigger) = {.fn_addr = hidden_trigger,
                                    .fn_oid = trigger.tgfoid,
                                    .fn_stats = TRACK_FUNC_ALL,
                                    .fn_mcxt = CurrentMemoryContext};
  }
}

void keep_transition_rows(ResultRelInfo* hidden, CmdType operation) {
  for (const Side side : {Side::old_rows, Side::new_rows}) {
    const Trigger* reader = first_reader(hidden->ri_TrigDesc, operation, side);
    if (!reader) continue;
    void*& fills = function_of(hidden, *reader).fn_extra;
    fills = lappend(static_cast<List*>(fills),
                    start_keeping(RelationGetRelid(hidden->ri_RelationDesc), operation, side));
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

// The cascades of one fragment, kept until its sender fetches them.
struct KeptCascades {
  MemoryContext context;
  QueryDesc* fragment;  // null once it has finished
  pg::Vector<Cascade> cascades;
};

List* kept_cascades = NIL;

// Of the innermost statement that is firing its AFTER triggers, if that is such a fragment.
KeptCascades* cascading = nullptr;

void keep_cascades(QueryDesc* fragment) {
  MemoryContext context = pg::new_context(CurTransactionContext, "colocate cascades");
  pg::in_context(context,
                 [&] { pg::enlist(kept_cascades, pg::make<KeptCascades>(context, fragment), context); });
}

Cascade* find_cascade(pg::Vector<Cascade>& cascades, Oid table, CmdType operation) {
  for (Cascade& cascade : cascades) {
    if (cascade.table == table && cascade.operation == operation) return &cascade;
  }
  return nullptr;
}

bool fragment_performs(const QueryDesc* fragment, Oid table, CmdType operation) {
  for (auto* write : pg::each<ModifyTableState>(pg::modify_nodes(fragment))) {
    if (RelationGetRelid(write->rootResultRelInfo->ri_RelationDesc) == table && performs(write, operation))
      return true;
  }
  return false;
}

void serve_cascades(remote::Request& request) {
  KeptCascades* last = nullptr;
  for (auto* kept : pg::each<KeptCascades>(kept_cascades)) {
    if (!kept->fragment) last = kept;
  }
  if (!last) return;
  for (const Cascade& cascade : last->cascades) {
    remote::Writer reply;
    remote::put_object(reply, RelationRelationId, cascade.table);
    reply.put(cascade.operation);
    for (int column = -1; (column = bms_next_member(cascade.updated_columns, column)) >= 0;)
      reply.put(column);
    request.reply(reply.view());
  }
  MemoryContextDelete(last->context);
}

const remote::Service kCascades("cascades", serve_cascades);

bool is_action(const Trigger& trigger) {
  constexpr std::array<Oid, 6> kActions{F_RI_FKEY_CASCADE_DEL,    F_RI_FKEY_CASCADE_UPD,
                                        F_RI_FKEY_SETNULL_DEL,    F_RI_FKEY_SETNULL_UPD,
                                        F_RI_FKEY_SETDEFAULT_DEL, F_RI_FKEY_SETDEFAULT_UPD};
  return std::find(kActions.begin(), kActions.end(), trigger.tgfoid) != kActions.end();
}

// Adds the tables that the foreign keys on `relid` act on. Returns whether it has a statement trigger.
bool visit_table(Oid relid, List*& reached) {
  Relation table = try_table_open(relid, AccessShareLock);
  if (!table) return false;
  bool found = false;
  for (const Trigger& trigger : triggers_of(table->trigdesc)) {
    found = found || is_statement_trigger(trigger);
    if (is_action(trigger)) reached = list_append_unique_oid(reached, trigger.tgconstrrelid);
  }
  table_close(table, AccessShareLock);
  return found;
}

bool search_cascades(Oid start) {
  List* reached = NIL;
  visit_table(start, reached);
  for (const Oid relid : pg::each<Oid>(reached)) {
    if (visit_table(relid, reached)) return true;
  }
  return false;
}

}  // namespace

bool has_transition_table(const TriggerDesc* triggers, CmdType operation, Side side) {
  return first_reader(triggers, operation, side) != nullptr;
}

bool cascades_to_statement_triggers(Oid table) {
  static pg::HashMap<Oid, bool>* known = nullptr;
  if (!known) {
    known = pg::in_context(TopMemoryContext, [] { return pg::make<pg::HashMap<Oid, bool>>(); });
    CacheRegisterRelcacheCallback([](Datum, Oid) { known->clear(); }, 0);
  }
  if (const auto entry = known->find(table); entry != known->end()) return entry->second;
  const bool found = search_cascades(table);
  known->emplace(table, found);
  return found;
}

void hide_statement_triggers(QueryDesc* fragment) {
  bool cascades = false;
  pg::in_context(fragment->estate->es_query_cxt, [&] {
    for (auto* write : pg::each<ModifyTableState>(pg::modify_nodes(fragment))) {
      ResultRelInfo* target = write->rootResultRelInfo;
      if (!target->ri_TrigDesc) continue;
      hide(target);
      for (const CmdType operation : {CMD_INSERT, CMD_UPDATE, CMD_DELETE}) {
        if (performs(write, operation)) keep_transition_rows(target, operation);
      }
      cascades = cascades || ((performs(write, CMD_UPDATE) || performs(write, CMD_DELETE)) &&
                              cascades_to_statement_triggers(RelationGetRelid(target->ri_RelationDesc)));
    }
  });
  if (cascades) keep_cascades(fragment);
}

void hide_triggers_of_cascade(QueryDesc* statement) {
  if (!cascading || (statement->estate->es_top_eflags & EXEC_FLAG_SKIP_TRIGGERS) == 0) return;
  const auto* write = pg::try_cast<ModifyTableState>(statement->planstate);
  if (!write || !write->rootResultRelInfo->ri_TrigDesc) return;
  ResultRelInfo* target = write->rootResultRelInfo;
  pg::in_context(statement->estate->es_query_cxt, [&] { hide(target); });

  const Oid table = RelationGetRelid(target->ri_RelationDesc);
  if (fragment_performs(cascading->fragment, table, write->operation)) return;
  Cascade* cascade = find_cascade(cascading->cascades, table, write->operation);
  if (!cascade) {
    // Its AFTER triggers fire as part of the fragment.
    EState* outer = cascading->fragment->estate;
    pg::in_context(outer->es_query_cxt, [&] {
      ResultRelInfo* late_target = pg::trigger_target(outer, table);
      hide(late_target);
      keep_transition_rows(late_target, write->operation);
    });
    cascade = &cascading->cascades.emplace_back(Cascade{table, write->operation});
  }
  pg::in_context(cascading->context, [&] {
    cascade->updated_columns =
        bms_add_members(cascade->updated_columns, ExecGetUpdatedCols(target, statement->estate));
  });
}

void finish_statement(QueryDesc* statement, ExecutorFinish_hook_type next) {
  if (kept_cascades == NIL || (statement->estate->es_top_eflags & EXEC_FLAG_SKIP_TRIGGERS) != 0) {
    next(statement);
    return;
  }
  KeptCascades* own = nullptr;
  for (auto* kept : pg::each<KeptCascades>(kept_cascades)) {
    if (kept->fragment == statement) own = kept;
  }
  KeptCascades* outer = std::exchange(cascading, own);
  pg::with_cleanup([&] { next(statement); }, [outer] { cascading = outer; });
  if (own) own->fragment = nullptr;
}

void fetch_transition_rows(NodeId node, Relation table, CmdType operation, Side side,
                           const std::function<void(TupleTableSlot*)>& visit) {
  remote::Writer request;
  remote::put_object(request, RelationRelationId, RelationGetRelid(table));
  request.put(operation);
  request.put(side);
  remote::Call* call = remote::start(node, kTransitionRows, remote::Access::read, request.view());
  remote::RowCodec codec(RelationGetDescr(table));
  TupleTableSlot* row = MakeSingleTupleTableSlot(RelationGetDescr(table), &TTSOpsMinimalTuple);
  while (const auto reply = call->next()) {
    for (remote::Reader chunk(*reply); !chunk.empty();) {
      codec.get(chunk, row);
      visit(row);
    }
  }
  ExecDropSingleTupleTableSlot(row);
}

pg::Vector<Cascade> fetch_cascades(std::span<const NodeId> nodes) {
  pg::Vector<Cascade> cascades;
  for (const NodeId node : nodes) {
    remote::Call* call = remote::start(node, kCascades, remote::Access::read, {});
    while (const auto chunk = call->next()) {
      remote::Reader reply(*chunk);
      const Oid reached = remote::get_object(reply, RelationRelationId);
      const auto operation = reply.get<CmdType>();
      Cascade* cascade = find_cascade(cascades, reached, operation);
      if (!cascade) cascade = &cascades.emplace_back(Cascade{reached, operation});
      cascade->nodes.push_back(node);
      while (!reply.empty())
        cascade->updated_columns = bms_add_member(cascade->updated_columns, reply.get<int>());
    }
  }
  return cascades;
}

}  // namespace colocate::executor
