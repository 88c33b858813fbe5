#include "colocate/executor/row_loader.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/executor/insert_buffer.hpp"
#include "colocate/executor/moving_tables.hpp"
#include "colocate/executor/plan.hpp"
#include "colocate/executor/protocol.hpp"
#include "colocate/executor/reference_writes.hpp"
#include "colocate/executor/routing.hpp"
#include "colocate/executor/statement.hpp"
#include "colocate/executor/temporary_names.hpp"
#include "colocate/pg/copy.hpp"
#include "colocate/pg/executing.hpp"
#include "colocate/pg/marks.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/pg/writing.hpp"
#include "colocate/remote/portable_tree.hpp"

namespace colocate::executor {
namespace {

// PostgreSQL shows 100 bytes of a line, and marks it if there is more.
constexpr int kShownBytes = 100 + MAX_MULTIBYTE_CHAR_LEN;

// Precedes each row in a chunk, and is followed by the text and padding.
struct RowSource {
  uint64 line : 56;
  uint64 text_bytes : 8;
};

// The rows of a request, on the node. While it lives, errors name the client's line.
class Arrivals {
 public:
  Arrivals(remote::Request& request, Relation table)
      : request_(request),
        codec_(RelationGetDescr(table)),
        row_(MakeSingleTupleTableSlot(RelationGetDescr(table), &TTSOpsMinimalTuple)) {
    position_.cur_relname = RelationGetRelationName(table);
    position_.line_buf.data = text_.data();
  }

  // Null at the end.
  TupleTableSlot* next() {
    if (chunk_.empty()) {
      ErrorContextCallback* outer = std::exchange(error_context_stack, context_.previous);
      const auto chunk = request_.receive();
      error_context_stack = outer;
      if (!chunk) return nullptr;
      chunk_ = remote::Reader(*chunk);
    }
    const auto source = chunk_.get<RowSource>();
    position_.cur_lineno = source.line;
    position_.line_buf_valid = source.text_bytes > 0;
    text_[chunk_.take(MAXALIGN(source.text_bytes)).copy(text_.data(), source.text_bytes)] = '\0';
    codec_.get(chunk_, row_);
    return row_;
  }

  uint64& line() { return position_.cur_lineno; }
  bool at_end_of_chunk() const { return chunk_.empty(); }

  template <class Work>
  void consume(Work&& work) {
    context_ = {error_context_stack, CopyFromErrorCallback, &position_};
    error_context_stack = &context_;
    work();
    error_context_stack = context_.previous;
    ExecDropSingleTupleTableSlot(row_);
  }

 private:
  remote::Request& request_;
  remote::RowCodec codec_;
  TupleTableSlot* row_;
  remote::Reader chunk_;
  CopyFromStateData position_{};
  std::array<char, 256> text_{};
  ErrorContextCallback context_{};
};

uint64 store_in_bulk(Arrivals& arrivals, const Query* insert, CommandId command, Load load, Hold hold) {
  EState* state = pg::executor_state_for(insert);
  auto* target = pg::make<ResultRelInfo>();
  ExecInitResultRelation(state, target, insert->resultRelation);
  ExecOpenIndices(target, false);
  Relation table = target->ri_RelationDesc;
  const bool is_reference = catalog::table(RelationGetRelid(table)).kind == catalog::TableKind::reference;
  RowWatcher* copies = is_reference ? pg::in_context(state->es_query_cxt, watch_reference_table) : nullptr;
  const int options = load == Load::frozen && pg::is_new_in_subtransaction(table) ? TABLE_INSERT_FROZEN : 0;
  BulkInsertState bulk = GetBulkInsertState();
  InsertBuffer& buffer = *pg::make<InsertBuffer>(state, target, command, options, bulk);
  pg::Vector<uint64> lines;
  uint64 stored = 0;
  const auto flush = [&] {
    auto line = lines.begin();
    buffer.flush([&](TupleTableSlot* row) {
      arrivals.line() = *line++;
      buffer.index_and_queue(row);
      if (copies) copies->changed({table, nullptr, row});
    });
    stored += lines.size();
    lines.clear();
  };
  with_after_triggers(state, hold, [&] {
    arrivals.consume([&] {
      while (TupleTableSlot* row = arrivals.next()) {
        buffer.add(row);
        lines.push_back(arrivals.line());
        if (arrivals.at_end_of_chunk()) flush();
      }
    });
    if (copies) copies->settle();
  });
  FreeBulkInsertState(bulk);
  table_finish_bulk_insert(table, options);
  pg::release(state);
  return stored;
}

// The plan's own source, one row of NULLs, gives way to the rows that arrive.
uint64 run_insert(Arrivals& arrivals, Query* insert, Hold hold) {
  struct Source {
    PlanState node;
    Arrivals* arrivals;
  };
  constexpr char kText[] = "COPY";
  QueryDesc* statement =
      CreateQueryDesc(pg_plan_query(insert, kText, pg::kPlanOwnRows, nullptr), kText, GetActiveSnapshot(),
                      InvalidSnapshot, None_Receiver, nullptr, nullptr, 0);
  start_write(statement, hold);
  PlanState*& input = outerPlanState(&pg::node_cast<ModifyTableState>(statement->planstate)->ps);
  Source source{*input, &arrivals};
  source.node.ExecProcNode = [](PlanState* node) {
    CHECK_FOR_INTERRUPTS();
    return reinterpret_cast<Source*>(node)->arrivals->next();
  };
  PlanState* planned = std::exchange(input, &source.node);
  arrivals.consume([&] { pg::run_to_end(statement); });
  input = planned;
  const uint64 stored = statement->estate->es_processed;
  ExecutorFinish(statement);
  ExecutorEnd(statement);
  FreeQueryDesc(statement);
  return stored;
}

void serve_load(remote::Request& request) {
  const Oid relid = remote::get_object(request.body, RelationRelationId);
  const auto load = request.body.get<Load>();
  const auto hold = request.body.get<Hold>();
  List* columns = NIL;
  while (!request.body.empty()) columns = lappend_int(columns, request.body.get<int>());

  Relation table = table_open(relid, RowExclusiveLock);
  hold_placement(relid);
  const txn::StatementOnNode statement = txn::join_statement(lappend_oid(NIL, relid));
  ParseState* parse = make_parsestate(nullptr);
  pg::add_insert_target(parse, table, columns);
  Query* insert = pg::insert_of_nulls(parse, table);
  Arrivals arrivals(request, table);
  remote::Writer reply;
  reply.put(load == Load::insert ? run_insert(arrivals, insert, hold)
                                 : store_in_bulk(arrivals, insert, statement.output_command, load, hold));
  table_close(table, NoLock);
  request.reply(reply.view());
}

const remote::Service kLoad("load rows", serve_user_code<serve_load>);

size_t index_of(std::span<const NodeId> nodes, NodeId node) {
  return std::lower_bound(nodes.begin(), nodes.end(), node) - nodes.begin();
}

}  // namespace

RowLoader::RowLoader(Relation table, List* columns, Load load, Pace pace, Hold hold)
    : load_(load),
      pace_(pace),
      codec_(RelationGetDescr(table)),
      spool_columns_(CreateTemplateTupleDesc(1)),
      nodes_(catalog::table(RelationGetRelid(table)).group->nodes),
      destinations_(nodes_.size()) {
  TupleDescInitEntry(spool_columns_, 1, nullptr, BYTEAOID, -1, 0);
  remote::put_object(request_, RelationRelationId, RelationGetRelid(table));
  request_.put(load);
  request_.put(hold);
  for (const int column : pg::each<int>(columns)) request_.put(column);
  statement_ = txn::Statement::begin(GetActiveSnapshot(), InvalidSnapshot,
                                     {.nodes = nodes_,
                                      .relations = lappend_oid(NIL, RelationGetRelid(table)),
                                      .writes = true,
                                      .blind = true});
}

bool RowLoader::add(NodeId node, TupleTableSlot* row, uint64 line, std::string_view text) {
  remote::Writer& chunk = destinations_[index_of(nodes_, node)].chunk;
  // As on one server, an error in storing many rows at once names only the line's number.
  const size_t shown =
      load_ != Load::insert ? 0 : pg_mbcliplen(text.data(), static_cast<int>(text.size()), kShownBytes);
  chunk.put(RowSource{line, shown});
  if (shown > 0)
    text.copy(static_cast<char*>(memset(chunk.extend(MAXALIGN(shown)), 0, MAXALIGN(shown))), shown);
  codec_.put(chunk, row);
  return pace_ == Pace::row_by_row || chunk.size() >= kChunkBytes;
}

remote::Call* RowLoader::start(NodeId node) {
  add_node(loaded_, node);
  check_single_node(loaded_);
  loads_.push_back(node);
  return statement_->start(node, kLoad, remote::Access::write, request_.view());
}

void RowLoader::store_at_once(NodeId node, std::string_view chunk) {
  MemoryContext context = pg::new_context(CurrentMemoryContext, "colocate COPY row");
  pg::in_context(context, [&] {
    remote::Call* call = start(node);
    call->send(chunk);
    call->end_input();
    stored_ += remote::answer_of<uint64>(call);
  });
  MemoryContextDelete(context);
  CommandCounterIncrement();
}

void RowLoader::flush(NodeId node) {
  Destination& destination = destinations_[index_of(nodes_, node)];
  const std::string_view chunk = destination.chunk.view();
  if (chunk.empty()) return;
  pg::in_context(context_, [&] {
    if (pace_ == Pace::row_by_row) {
      store_at_once(node, chunk);
      return;
    }
    if (pace_ == Pace::together) {
      if (!destination.call) destination.call = start(node);
      destination.call->send(chunk);
      return;
    }
    if (!destination.spool) destination.spool = tuplestore_begin_heap(false, false, work_mem);
    Datum bytes = PointerGetDatum(cstring_to_text_with_len(chunk.data(), static_cast<int>(chunk.size())));
    bool is_null = false;
    tuplestore_putvalues(destination.spool, spool_columns_, &bytes, &is_null);
    pfree(DatumGetPointer(bytes));
  });
  destination.chunk.clear();
}

void RowLoader::send_spool(Destination& destination) {
  TupleTableSlot* chunk = MakeSingleTupleTableSlot(spool_columns_, &TTSOpsMinimalTuple);
  while (tuplestore_gettupleslot(destination.spool, true, false, chunk)) {
    bool is_null = false;
    const char* bytes = DatumGetPointer(slot_getattr(chunk, 1, &is_null));
    destination.call->send({VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes)});
  }
  ExecDropSingleTupleTableSlot(chunk);
  tuplestore_end(destination.spool);
  destination.call->end_input();
}

uint64 RowLoader::finish() {
  for (const NodeId node : nodes_) flush(node);
  for (Destination& destination : destinations_) {
    if (destination.call) destination.call->end_input();
  }
  for (const NodeId node : nodes_) {
    Destination& destination = destinations_[index_of(nodes_, node)];
    if (destination.spool) {
      destination.call = start(node);
      send_spool(destination);
    }
    if (destination.call) stored_ += remote::answer_of<uint64>(destination.call);
  }
  return stored_;
}

}  // namespace colocate::executor
