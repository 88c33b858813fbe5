#include "colocate/remote/served_calls.hpp"

#include "colocate/pg/memory.hpp"
#include "colocate/pg/trigger_depth.hpp"
#include "colocate/remote/directory.hpp"
#include "colocate/remote/report.hpp"
#include "colocate/remote/served_transaction.hpp"

namespace colocate::remote {
namespace {

class ServedRequest final : public Request {
 public:
  explicit ServedRequest(Incoming& call) : call_(call) { body = Reader(call.request()); }

  void reply(std::string_view chunk) override {
    if (call_.abandoned) return;
    server->socket.put(FrameKind::reply, call_.id(), chunk);
    if (server->socket.unsent() >= kFlushSize) flush();
  }

  void flush() override { server->socket.flush(); }

  std::optional<std::string_view> receive() override {
    while (call_.input.empty() && !call_.input_ended && !call_.abandoned) {
      serve_or_wait([](const Incoming&) { return true; });
    }
    if (call_.abandoned && !call_.input_ended && is_write(call_.header().access)) {
      ereport(ERROR, errcode(ERRCODE_QUERY_CANCELED), errmsg("the coordinator abandoned the statement"));
    }
    return call_.input.pop();
  }

  bool abandoned() override {
    server->socket.read();
    accept_frames();
    return call_.abandoned;
  }

 private:
  Incoming& call_;
};

// Whether whatever rolls back an inner call's write on the coordinator also does so here, and nothing else
// does.
bool can_take_inner_write(const CallHeader& header) {
  if (header.mirrored) return !server->mirrored_levels.empty() && unmirrored_subtransactions() == 0;
  const CallHeader& outer = server->running->call->header();
  return own_subtransactions() == 0 && header.subtransaction == outer.subtransaction;
}

// Serves a call while another is waiting further down the stack.
void serve_inner(Incoming& call) {
  call.started = true;
  const CallHeader header = call.header();
  const bool may_write = can_take_inner_write(header);
  MemoryContext memory = pg::new_context(CurrentMemoryContext, "colocate inner call");
  MemoryContext previous = MemoryContextSwitchTo(memory);
  ErrorContextCallback* const outer_context = std::exchange(error_context_stack, nullptr);
  const auto work = [&] {
    if (is_write(header.access) && !may_write) refuse_write_under_subtransaction();
    if (is_write(header.access)) ++server->inner_writes;
    if (!call.session) Reader::malformed();
    served::begin_inner_call(header);
    const BorrowedSession session(call.session);
    run_call(call);
    session.restore();
    if (!IsInParallelMode()) CommandCounterIncrement();
  };
  ErrorData* error = nullptr;
  ErrorData* fatal = catch_error([&] {
    if (header.access == Access::read || (is_write(header.access) && !may_write)) {
      error = contain(std::ref(work));
    } else {
      work();
    }
  });
  error_context_stack = outer_context;
  answer_call(call, fatal ? fatal : error,
              fatal ? NodeState{.open = true, .failed = true} : served::report_inner_state());
  // The error reaches the outer call too, which alone can roll it back.
  if (fatal != nullptr) ReThrowError(fatal);
  MemoryContextSwitchTo(previous);
  MemoryContextDelete(memory);
  server->socket.flush();
}

}  // namespace

void accept_frames() {
  while (Frame frame = server->socket.take()) {
    const FrameHeader header = frame.header();
    if (header.kind < FrameKind::reply) {
      if (!server->inbox.accept(frame)) elog(FATAL, "malformed message from another node");
      continue;
    }
    for (const Relayed& call : server->relayed) {
      if (call.id == header.call && frame) call.outcome->accept(std::exchange(frame, {}));
    }
    frame.release();
  }
}

void run_call(Incoming& call) {
  Running running{&call, server->running, GetCurrentTransactionNestLevel()};
  const Service& service = Service::with_id(call.header().service);
  ServedRequest request(call);
  const char* const outer_text = std::exchange(debug_query_string, service.name);
  server->running = &running;
  pg::with_cleanup(
      [&] {
        if (call.header().access == Access::control) {
          service.handler(request);
          return;
        }
        pg::at_trigger_depth(call.header().trigger_depth, [&] { run_handler(service, request); });
        if (running.outer == nullptr && call.header().access == Access::lone_write)
          served::fire_deferred_triggers();
      },
      [&] {
        server->running = running.outer;
        debug_query_string = outer_text;
      });
}

void answer_call(Incoming& call, ErrorData* error, NodeState state) {
  if (error != nullptr) explain_deadlock(error);
  if (call.header().silent) {
    // The caller would not learn that the two sides now disagree.
    if (error != nullptr) elog(FATAL, "could not follow the coordinator's transaction: %s", error->message);
  } else if (error != nullptr) {
    server->socket.put(FrameKind::error, call.id(), bytes_of(state), error_fields(*error));
  } else {
    server->socket.put(FrameKind::done, call.id(), bytes_of(state));
  }
  server->inbox.remove(&call);
}

ErrorData* contain(const std::function<void()>& work) {
  const uint64 writes_before = server->inner_writes;
  ErrorData* error = catch_in_subtransaction(work);
  if (error != nullptr && server->inner_writes != writes_before) ReThrowError(error);
  return error;
}

void serve_or_wait(bool (*wanted)(const Incoming&)) {
  CHECK_FOR_INTERRUPTS();
  Incoming* call = server->inbox.first_waiting(
      [&](const Incoming& waiting) { return waiting.header().access != Access::control && wanted(waiting); });
  if (call != nullptr) {
    serve_inner(*call);
  } else {
    server->socket.wait();
    accept_frames();
  }
}

int own_subtransactions() {
  int count = 0;
  int level = GetCurrentTransactionNestLevel();
  for (const Running* running = server->running; running != nullptr; running = running->outer) {
    count += std::max(0, level - running->nest_level);
    level = running->nest_level - (running->call->header().access == Access::read ? 1 : 0);
  }
  return count;
}

int unmirrored_subtransactions() {
  return own_subtransactions() - static_cast<int>(server->mirrored_levels.size());
}

}  // namespace colocate::remote
