#include "colocate/executor/dispatch.hpp"

#include "colocate/executor/fragment_run.hpp"
#include "colocate/executor/spool.hpp"
#include "colocate/pg/executing.hpp"

namespace colocate::executor {
namespace {

// How much of a lookup's rows the coordinator holds, counting every copy.
constexpr size_t kLookupBytes = size_t{4} * 1024 * 1024;

bool is_file_ticket(std::string_view frames) {
  return remote::Reader(frames).get<FrameHeader>().kind == FrameKind::file;
}

}  // namespace

Dispatch::Dispatch(RunningStatement& statement, const Fragment& fragment, const Arguments& arguments,
                   FragmentReport* report)
    : statement_(statement),
      fragment_(fragment),
      arguments_(arguments),
      report_(report),
      group_(statement.group(fragment.targets->group)),
      targets_(resolve(*fragment.targets, group_, arguments.values)),
      calls_(targets_.begin(), targets_.end()) {
  if (targets_.size() > 1) narrowed_ = narrow(*fragment.targets, group_, arguments.values, targets_);
}

// No call starts before the producers have ended, as a node that waits for input can run nothing else.
void Dispatch::start(bool is_only_work) {
  is_only_work_ = is_only_work;
  if (fragment_.writes) prepare_triggers();
  if (fragment_.inputs != NIL) {
    run_producers();
    for (const bool driving : {true, false}) {
      for (int position = 0; position < list_length(fragment_.inputs); ++position) {
        const auto* input = pg::nth<Input>(fragment_.inputs, position);
        if (!input->producer && input->drives == driving) send_spool(position, *input);
      }
    }
  }

  takes_turns() ? take_turns() : start_together();
  if (std::erase_if(calls_, [](const NodeCall& target) { return target.skipped; }) > 0) {
    targets_.clear();
    for (const NodeCall& target : calls_) targets_.push_back(target.node);
  }
}

void Dispatch::prepare_triggers() {
  triggers_ = &statement_.triggers_for(fragment_);
  Company company = targets_.size() > 1 ? Company::other_nodes : Company::none;
  if (!is_only_work_ && statement_.has_several_writes()) company = Company::other_writes;
  if (fragment_.fires_in_order) company = Company::later_rows;
  if (triggers_ != &statement_.triggers) company = Company::other_actions;
  hold_ = triggers_->hold(fragment_.query, fragment_.row_triggers, company);
}

void Dispatch::start_together() {
  for (const bool in_process : {false, true}) {
    for (NodeCall& target : calls_) {
      if (!target.skipped && (target.node == catalog::this_node()) == in_process) end_input(target);
    }
  }
}

// One server runs a statement's triggers and functions one at a time, so each node writes in its turn.
void Dispatch::take_turns() {
  for (NodeCall& target : calls_) {
    if (target.skipped) continue;
    end_input(target);
    while (const std::optional<Frame> rows = receive_frame(target)) {
      if (target.early_rows == nullptr) target.early_rows = pg::make_owned<remote::Spool>();
      target.early_rows->push(remote::Frame::holding(rows->bytes));
    }
  }
}

void Dispatch::end_input(NodeCall& target) {
  if (target.call == nullptr) return start_call(target, false);
  if (target.input.size() > 0) target.call->send(target.input.take());
  target.call->end_input();
}

void Dispatch::run_producers() {
  pg::Vector<const Input*> inputs;
  const TimestampTz started = report_ ? GetCurrentTimestamp() : 0;
  for (int position = 0; position < list_length(fragment_.inputs); ++position) {
    const auto* input = pg::nth<Input>(fragment_.inputs, position);
    if (input->producer == nullptr) continue;
    auto* producer = pg::make<Dispatch>(statement_, *input->producer, arguments_,
                                        report_ ? report_->of(*input).producer : nullptr);
    const size_t copies = producer->targets_.size() * (input->key == NIL ? targets_.size() : 1);
    const size_t inline_bytes = input->strategy == Strategy::lookup ? kLookupBytes / copies : 0;
    producer->partitioning_ = pg::make<Partitioning>(
        new_exchange_id(), static_cast<uint32>(position), static_cast<uint32>(inline_bytes),
        input->tables ? input->tables : input->name, RowRouter(input->key, group_, targets_));
    producer->start(false);
    producers_.push_back(producer);
    inputs.push_back(input);
  }
  for (size_t i = 0; i < producers_.size(); ++i) {
    collect_shares(*producers_[i], *inputs[i]);
    if (report_) report_->of(*inputs[i]).microseconds += GetCurrentTimestamp() - started;
  }
}

void Dispatch::collect_shares(Dispatch& producer, const Input& input) {
  while (NodeCall* source = producer.wait_for_source()) {
    const std::optional<Frame> share = producer.next_frame(*source);
    if (!share) continue;
    if (is_file_ticket(share->bytes)) add_node(producer.file_holders_, source->node);
    const std::span<NodeCall> all = calls_;
    for (NodeCall& target : share->subject == kEveryTarget ? all : all.subspan(share->subject, 1)) {
      target.input.add_frames(share->bytes);
      target.has_driving_rows = true;
    }
  }
  producer.close();
  check_intermediate_size(producer.total_.bytes, producer.partitioning_->tables);
  statement_.summary.bytes += producer.total_.bytes;
  note_exchange(input, producer.total_);
  skip_idle_nodes(input);
}

void Dispatch::send_spool(uint32 position, const Input& input) {
  const TimestampTz started = report_ ? GetCurrentTimestamp() : 0;
  RunSummary moved{};
  if (const NullableDatum handle = arguments_.values[input.spool]; !handle.isnull) {
    const Spool& spool = spool_of(handle.value);
    const RowRouter router(input.key, group_, targets_);
    remote::RowCodec codec(spool.columns);
    const std::span<NodeCall> all = calls_;
    pg::for_each_row(spool.rows, spool.columns, [&](TupleTableSlot* row) {
      const int owner = router.broadcasts() ? 0 : router.target_of(row);
      if (owner == RowRouter::kDropped) return;
      size_t size = 0;
      for (NodeCall& target : router.broadcasts() ? all : all.subspan(owner, 1)) {
        if (target.skipped) continue;
        size = target.input.add_row(position, codec, row);
        target.has_driving_rows = true;
        flush_if_full(target);
      }
      moved = {moved.rows + 1, moved.bytes + size};
    });
  }
  if (input.strategy != Strategy::route_rows) check_intermediate_size(moved.bytes, input.tables);
  if (report_) report_->of(input).microseconds += GetCurrentTimestamp() - started;
  note_exchange(input, moved);
  skip_idle_nodes(input);
}

void Dispatch::note_exchange(const Input& input, RunSummary moved) {
  if (report_) {
    report_->of(input).rows += moved.rows;
    report_->of(input).bytes += moved.bytes;
  }
  if (input.strategy == Strategy::route_rows) return;
  pg::in_context(statement_.executor()->es_query_cxt, [&] {
    statement_.summary.exchanges =
        list_append_unique_ptr(statement_.summary.exchanges, const_cast<Input*>(&input));
  });
}

// One node always runs, since an aggregate gives a row even for none.
void Dispatch::skip_idle_nodes(const Input& input) {
  auto remaining = std::count_if(calls_.begin(), calls_.end(), [](const NodeCall& c) { return !c.skipped; });
  for (auto target = calls_.rbegin(); target != calls_.rend(); ++target) {
    const bool idle = !std::exchange(target->has_driving_rows, false) && input.drives;
    if (!idle || target->skipped || target->call != nullptr || remaining == 1) continue;
    target->skipped = true;
    --remaining;
  }
}

void Dispatch::flush_if_full(NodeCall& target) {
  if (target.input.size() < kChunkBytes) return;
  if (target.call == nullptr) return start_call(target, true);
  statement_.summary.bytes += target.input.size();
  target.call->send(target.input.take());
}

void Dispatch::enter(bool streams_input) {
  entered_.reserve(calls_.size());
  for (const NodeCall& target : calls_) {
    if (!target.skipped) entered_.push_back(target.node);
  }
  transaction_ = statement_.enter(fragment_, arguments_, entered_, streams_input || hold_);
  if (report_) {
    for (const NodeId node : entered_) add_node(report_->nodes, node);
  }
}

void Dispatch::start_call(NodeCall& target, bool more_input) {
  using remote::Access;
  if (transaction_ == nullptr) enter(more_input);
  const EState* executor = statement_.executor();
  const Values values = narrowed_.empty() ? arguments_.values : narrowed_[&target - calls_.data()];
  const std::string_view request = target.encode({.fragment = fragment_,
                                                  .group = group_,
                                                  .source_text = executor->es_sourceText,
                                                  .arguments = Arguments{arguments_.expressions, values},
                                                  .explain = report_ ? report_->request : ExplainRequest{},
                                                  .fans_out = entered_.size() > 1,
                                                  .partitioning = partitioning_,
                                                  .more_input = more_input,
                                                  .hold = hold_,
                                                  .opener = statement_.opener});
  Access access = fragment_.may_write ? Access::write : partitioning_ ? Access::keep : Access::read;
  if (fragment_.writes && is_only_work_ && !triggers_->has_work() && entered_.size() == 1 &&
      producers_.empty() && txn::statement_is_whole_transaction()) {
    access = Access::lone_write;
  }
  if (access == Access::read && target.node == catalog::this_node()) {
    target.call = transaction_->start_here(run_in_process, request);
  } else {
    target.call = transaction_->start(target.node, kRunFragment, access, request);
    statement_.summary.bytes += request.size();
  }
}

std::optional<Frame> Dispatch::next_frame(NodeCall& source) {
  if (source.early_rows == nullptr || source.early_rows->empty()) return receive_frame(source);
  return Frame{FrameKind::rows, 0, source.early_rows->pop().value_or("")};
}

std::optional<Frame> Dispatch::receive_frame(NodeCall& source) {
  while (const std::optional<Frame> frame = source.next()) {
    statement_.summary.bytes += frame->bytes.size();
    if (frame->kind != FrameKind::summary) return frame;
    remote::Reader in(frame->bytes);
    const auto summary = in.get<RunSummary>();
    total_ = {total_.rows + summary.rows, total_.bytes + summary.bytes};
    if (report_) report_->set_plan(source.node, in.rest());
  }
  return std::nullopt;
}

// Null when all calls have ended.
NodeCall* Dispatch::wait_for_source() {
  for (NodeCall& source : calls_) {
    if (source.early_rows != nullptr && !source.early_rows->empty()) return &source;
  }
  if (calls_.size() == 1) return calls_[0].call ? calls_.data() : nullptr;
  waiting_.clear();
  for (NodeCall& source : calls_) {
    if (source.call == nullptr) continue;
    if (source.call->ready()) return &source;
    waiting_.push_back(source.call);
  }
  if (waiting_.empty()) return nullptr;
  const remote::Call* ready = waiting_[remote::wait_for_any(waiting_)];
  return &*std::find_if(calls_.begin(), calls_.end(), [&](const NodeCall& c) { return c.call == ready; });
}

std::optional<std::string_view> Dispatch::next_rows(size_t index) {
  const std::optional<Frame> frame = next_frame(calls_[index]);
  return frame ? std::optional(frame->bytes) : std::nullopt;
}

std::optional<std::string_view> Dispatch::next_rows() {
  while (NodeCall* source = wait_for_source()) {
    if (const std::optional<Frame> frame = next_frame(*source)) return frame->bytes;
  }
  return std::nullopt;
}

void Dispatch::close() {
  // A foreign key's action ends, with its snapshots, before its triggers fire.
  if (hold_)
    triggers_->note_run(fragment_.query, hold_, targets_, hold_.joins_sender ? nullptr : transaction_);
  const bool has_files = std::any_of(producers_.begin(), producers_.end(), [](const Dispatch* producer) {
    return !producer->file_holders_.empty();
  });
  for (NodeCall& source : calls_) {
    // A node that has not answered may still be pulling files.
    if (source.call != nullptr && has_files && !source.answered()) source.next();
    if (source.call != nullptr) std::exchange(source.call, nullptr)->abandon();
  }
  if (!has_files) return;
  pg::in_context(memory_, [&] {
    pg::Vector<remote::Call*> releases;
    for (Dispatch* producer : producers_) {
      for (const NodeId holder : producer->file_holders_) {
        releases.push_back(release_exchange(holder, producer->partitioning_->exchange));
      }
      producer->file_holders_.clear();
    }
    for (remote::Call* release : releases) release->finish();
  });
}

}  // namespace colocate::executor
