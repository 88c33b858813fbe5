#include "colocate/executor/fragment_run.hpp"

#include "colocate/executor/batched_insert.hpp"
#include "colocate/executor/explain.hpp"
#include "colocate/executor/held_triggers.hpp"
#include "colocate/executor/input_rows.hpp"
#include "colocate/executor/producer.hpp"
#include "colocate/executor/temporary_names.hpp"
#include "colocate/pg/executing.hpp"
#include "colocate/remote/portable_tree.hpp"

namespace colocate::executor {
namespace {

// The first rows go early, in case they are all that the coordinator wants.
constexpr size_t kFirstChunkBytes = size_t{8} * 1024;

ParamListInfo get_arguments(remote::Reader& request) {
  const int count = request.get<int>();
  if (count == 0) return nullptr;
  ParamListInfo arguments = makeParamList(count);
  for (ParamExternData& argument : std::span(&arguments->params[0], count)) {
    const Oid type = remote::get_object(request, TypeRelationId);
    const NullableDatum value = remote::get_value(request, type);
    argument = {.value = value.value, .isnull = value.isnull, .pflags = PARAM_FLAG_CONST, .ptype = type};
  }
  return arguments;
}

// Only once the relations are locked is the map sure to stay as it is.
void check_epoch(const RequestHeader& header) {
  if (header.group == catalog::kHomeGroup || catalog::group(header.group).epoch == header.epoch) return;
  ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
          errmsg("could not serialize access due to a concurrent move of shards"),
          errdetail("Colocation group %d changed its placement after the statement began.", header.group),
          errhint("The transaction might succeed if retried."));
}

// The steps of one run, in the order of their declarations.
class FragmentRun {
 public:
  explicit FragmentRun(remote::Reader request)
      : header(request.get<RequestHeader>()),
        fragment_(CachedFragment::acquire(header, get_definition(header, request))),
        opener_(header.has_opener ? remote::get_object(request, AuthIdRelationId) : InvalidOid),
        arguments_(header.has_arguments ? get_arguments(request) : nullptr),
        inputs(request, *fragment_) {
    if (header.produces) partitioning = pg::make<Partitioning>(Partitioning::get(request));
    inputs.add(request.rest());
  }

  const PlannedStmt* plan() {
    environment_ = inputs.complete(header.explain.only);
    as_opener([&] {
      while ((plan_ = inputs.plan(*fragment_, arguments_, environment_)) == nullptr) {
        fragment_ = CachedFragment::acquire(header, fragment_->definition());
      }
    });
    if (header.explain.only && environment_ != nullptr) fragment_->retire();  // its plan saw no rows
    check_epoch(header);
    inputs.prepare_for(plan_);
    return plan_;
  }

  QueryDesc* start(const txn::StatementOnNode& statement) {
    query_ = CreateQueryDesc(plan_, source_text(), statement.snapshot, statement.crosscheck, None_Receiver,
                             arguments_, environment_, header.explain.instrument);
    trust_names_of(query_);
    const bool writes = fragment_->writes() && !header.explain.only;
    as_opener([&] {
      writes ? start_write(query_, header.hold)
             : ExecutorStart(query_, header.explain.only ? EXEC_FLAG_EXPLAIN_ONLY : 0);
    });
    if (fragment_->writes() || plan_->rowMarks != NIL)
      query_->estate->es_output_cid = statement.output_command;
    if (writes && !fragment_->sees_own_writes()) batch_inserts(query_);
    return query_;
  }

  // Gives the summary frame, if the coordinator needs one.
  std::string_view end(std::optional<RunSummary> produced = {}) {
    if (!header.explain.only) ExecutorFinish(query_);
    FrameWriter reply;
    if (produced || fragment_->writes() || header.explain.wanted) {
      remote::Writer summary;
      summary.put(produced.value_or(RunSummary{query_->estate->es_processed, 0}));
      if (header.explain.wanted) summary.append(describe_plan(query_, header.explain));
      reply.add({FrameKind::summary, 0, summary.view()});
    }
    ExecutorEnd(query_);
    FreeQueryDesc(query_);
    inputs.close();
    return reply.take();
  }

  bool writes() const { return fragment_->writes(); }
  const char* source_text() const { return fragment_->definition().source_text; }

  const RequestHeader header;

 private:
  // As on one server, a cursor is planned and checked for the role that opens it. An abort restores the user.
  template <class Work>
  void as_opener(Work&& work) const {
    if (opener_ == InvalidOid) return work();
    Oid reader = InvalidOid;
    int security = 0;
    GetUserIdAndSecContext(&reader, &security);
    SetUserIdAndSecContext(opener_, security | SECURITY_LOCAL_USERID_CHANGE);
    work();
    SetUserIdAndSecContext(reader, security);
  }

  CachedFragment* fragment_;
  Oid opener_;
  ParamListInfo arguments_;
  QueryEnvironment* environment_ = nullptr;
  PlannedStmt* plan_ = nullptr;
  QueryDesc* query_ = nullptr;

 public:
  InputRows inputs;
  const Partitioning* partitioning = nullptr;
};

template <class Receive>
void run(QueryDesc* query, Receive receive) {
  pg::RowReceiver receiver(receive);
  query->dest = &receiver;
  pg::run_to_end(query);
  query->dest = None_Receiver;
}

void send_rows(QueryDesc* query, remote::Request& request, bool may_stop) {
  remote::RowCodec codec(query->tupDesc);
  FrameWriter reply;
  size_t chunk_bytes = kFirstChunkBytes;
  run(query, [&](TupleTableSlot* row) {
    reply.add_row(0, codec, row);
    if (reply.size() < chunk_bytes) return true;
    chunk_bytes = kChunkBytes;
    request.reply(reply.take());
    return !(may_stop && request.abandoned());
  });
  if (reply.size() > 0) request.reply(reply.take());
}

RunSummary produce(QueryDesc* query, remote::Request& request, const Partitioning& partitioning) {
  Producer producer(partitioning, query->tupDesc);
  run(query, [&](TupleTableSlot* row) {
    producer.add(row);
    return true;
  });
  return producer.finish(request);
}

void serve_fragment(remote::Request& request) {
  FragmentRun fragment(request.body);
  if (remote::serving()) pgstat_report_activity(STATE_RUNNING, fragment.source_text());
  while (const auto frames = fragment.header.more_input ? request.receive() : std::nullopt)
    fragment.inputs.add(*frames);
  const PlannedStmt* plan = fragment.plan();

  std::optional<RunSummary> produced;
  if (fragment.header.explain.only) {
    fragment.start({.snapshot = GetActiveSnapshot()});
  } else if (QueryDesc* query = fragment.start(txn::join_statement(plan->relationOids));
             fragment.partitioning) {
    produced = produce(query, request, *fragment.partitioning);
  } else {
    send_rows(query, request, !fragment.writes());
  }
  if (const std::string_view summary = fragment.end(produced); !summary.empty()) request.reply(summary);
}

class InProcessCall final : public remote::Call {
 public:
  InProcessCall(std::string_view request, Snapshot snapshot, Snapshot crosscheck)
      : fragment_(remote::Reader(request)), statement_{snapshot, crosscheck, GetCurrentCommandId(false)} {}

  std::optional<std::string_view> next() override {
    if (ended_) return std::nullopt;
    const std::string_view reply = step([&] {
      if (query_ == nullptr) start();
      while (reply_.size() < chunk_bytes_ && !exhausted_) {
        TupleTableSlot* row = next_row();
        exhausted_ = TupIsNull(row);
        if (!exhausted_) reply_.add_row(0, *codec_, row);
      }
      chunk_bytes_ = kChunkBytes;
      return reply_.size() > 0 ? reply_.take() : end();
    });
    return reply.empty() ? std::nullopt : std::optional(reply);
  }

  bool ready() override { return true; }
  void send(std::string_view frames) override {
    pg::in_context(memory_, [&] { fragment_.inputs.add(frames); });
  }
  void end_input() override {}

  void abandon() override {
    if (!ended_ && query_ != nullptr) step([&] { return end(); });
    fragment_.inputs.close();
    ended_ = true;
  }

 private:
  template <class Work>
  std::string_view step(Work&& work) {
    PushActiveSnapshot(statement_.snapshot);
    const std::string_view reply = pg::in_context(memory_, work);
    PopActiveSnapshot();
    return reply;
  }

  void start() {
    const bool parallel = fragment_.plan()->parallelModeNeeded;
    query_ = fragment_.start(statement_);
    codec_.emplace(query_->tupDesc);
    if (!parallel) return;
    // The coordinator's plan cannot go on in parallel mode, so these rows are all made first.
    spool_ = tuplestore_begin_heap(false, false, work_mem);
    spooled_row_ = MakeSingleTupleTableSlot(query_->tupDesc, &TTSOpsMinimalTuple);
    run(query_, [&](TupleTableSlot* row) {
      tuplestore_puttupleslot(spool_, row);
      return true;
    });
  }

  TupleTableSlot* next_row() {
    if (spool_ != nullptr)
      return tuplestore_gettupleslot(spool_, true, false, spooled_row_) ? spooled_row_ : nullptr;
    EState* state = query_->estate;
    ResetPerTupleExprContext(state);
    return pg::in_context(state->es_query_cxt, [&] {
      TupleTableSlot* row = ExecProcNode(query_->planstate);
      return state->es_junkFilter && !TupIsNull(row) ? ExecFilterJunk(state->es_junkFilter, row) : row;
    });
  }

  std::string_view end() {
    ended_ = true;
    if (spool_ != nullptr) tuplestore_end(spool_);
    return fragment_.end();
  }

  MemoryContext memory_ = CurrentMemoryContext;
  FragmentRun fragment_;
  txn::StatementOnNode statement_;
  QueryDesc* query_ = nullptr;
  std::optional<remote::RowCodec> codec_;
  Tuplestorestate* spool_ = nullptr;
  TupleTableSlot* spooled_row_ = nullptr;
  FrameWriter reply_;
  size_t chunk_bytes_ = kFirstChunkBytes;
  bool exhausted_ = false;
  bool ended_ = false;
};

}  // namespace

const remote::Service kRunFragment("run fragment", serve_user_code<serve_fragment>);

remote::Call* run_in_process(std::string_view request, Snapshot snapshot, Snapshot crosscheck) {
  return pg::make<InProcessCall>(request, snapshot, crosscheck);
}

}  // namespace colocate::executor
