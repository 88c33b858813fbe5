#include "colocate/remote/server.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/pg/memory.hpp"
#include "colocate/pg/server.hpp"
#include "colocate/remote/caller_socket.hpp"
#include "colocate/remote/directory.hpp"
#include "colocate/remote/report.hpp"
#include "colocate/remote/served_transaction.hpp"

extern "C" {
#include "access/xlog.h"
#include "jit/jit.h"
#include "postmaster/interrupt.h"
#include "replication/slot.h"
#include "storage/sinval.h"
#include "utils/portal.h"
#include "utils/ps_status.h"
#include "utils/timeout.h"
}

namespace colocate::remote {
namespace {

constexpr size_t kFlushSize = 8192;
constexpr int kCheckCallerMs = 500;

// A call that this backend has relayed and is waiting for.
struct Relayed {
  uint32 id;
  Outcome* outcome;
};

// A call that is being served.
struct Running {
  Incoming* call;
  Running* outer;
  int nest_level;  // at which its handler began
};

struct Server {
  CallerSocket& socket;
  Hello caller{};
  Inbox inbox;
  Running* running = nullptr;
  std::vector<Relayed> relayed;
  std::vector<int> mirrored_levels;
  uint32 last_relayed = 0;
  uint32 last_relayed_before_call = 0;
  uint64 inner_writes = 0;
  SessionState sent_session;
};

Server* server = nullptr;

void dispatch() {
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

void serve_inner(Incoming& call);

// Serves a call that `wanted` accepts, or else waits for frames.
template <class Wanted>
void serve_or_wait(Wanted wanted) {
  CHECK_FOR_INTERRUPTS();
  Incoming* call = server->inbox.first_waiting(
      [&](const Incoming& waiting) { return waiting.header().access != Access::control && wanted(waiting); });
  if (call != nullptr) {
    serve_inner(*call);
  } else {
    server->socket.wait();
    dispatch();
  }
}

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
    dispatch();
    return call_.abandoned;
  }

 private:
  Incoming& call_;
};

void run(Incoming& call) {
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
        run_handler(service, request);
        if (running.outer == nullptr && call.header().access == Access::lone_write)
          served::fire_deferred_triggers();
      },
      [&] {
        server->running = running.outer;
        debug_query_string = outer_text;
      });
}

// How many subtransactions code on this node has opened, in all the calls being served.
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

// Whether whatever rolls back an inner call's write on the coordinator also does so here, and nothing else
// does.
bool can_take_inner_write(const CallHeader& header) {
  if (header.mirrored) return !server->mirrored_levels.empty() && unmirrored_subtransactions() == 0;
  const CallHeader& outer = server->running->call->header();
  return own_subtransactions() == 0 && header.subtransaction == outer.subtransaction;
}

// Another node's write that only this node's exception block keeps out can wait for the end of the block.
bool must_wait_for_block(const CallHeader& header) {
  const Running& running = *server->running;
  return is_write(header.access) && !header.mirrored &&
         header.subtransaction == running.call->header().subtransaction && running.outer == nullptr &&
         own_subtransactions() > 0;
}

// Has the coordinator match the subtransactions of the call being served. Those of an outer call it cannot:
// it is in the middle of working for that one.
void mirror_subtransactions(CallHeader& header) {
  const int level = GetCurrentTransactionNestLevel();
  std::vector<int>& mirrored = server->mirrored_levels;
  const int first = std::max(server->running->nest_level, mirrored.empty() ? 0 : mirrored.back()) + 1;
  header.savepoints = 0;
  if (is_write(header.access) && unmirrored_subtransactions() == level - first + 1) {
    for (int next = first; next <= level; ++next, ++header.savepoints) mirrored.push_back(next);
  }
  header.guarded = own_subtransactions() > 0;
  header.mirrored = unmirrored_subtransactions() == 0;
}

// A read that fails, or is cancelled because nobody wants its rows, must not take the transaction with it.
// Returns its error, unless others' writes were rolled back with it.
template <class Work>
ErrorData* contain(Work&& work) {
  const uint64 writes_before = server->inner_writes;
  ErrorData* error = catch_in_subtransaction(work);
  if (error != nullptr && server->inner_writes != writes_before) ReThrowError(error);
  return error;
}

void answer(Incoming& call, ErrorData* error, NodeState state) {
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
    run(call);
    session.restore();
    if (!IsInParallelMode()) CommandCounterIncrement();
  };
  ErrorData* error = nullptr;
  ErrorData* fatal = catch_error([&] {
    if (header.access == Access::read || (is_write(header.access) && !may_write)) {
      error = contain(work);
    } else {
      work();
    }
  });
  error_context_stack = outer_context;
  answer(call, fatal ? fatal : error,
         fatal ? NodeState{.open = true, .failed = true} : served::report_inner_state());
  // The error reaches the outer call too, which alone can roll it back.
  if (fatal != nullptr) ReThrowError(fatal);
  MemoryContextSwitchTo(previous);
  MemoryContextDelete(memory);
  server->socket.flush();
}

// What PostgreSQL's own loop does after an error, apart from the rollback.
void recover(const ErrorData& error) {
  disable_all_timeouts(false);
  QueryCancelPending = false;
  if (error.sqlerrcode == ERRCODE_QUERY_CANCELED) return;
  ErrorData entry = error;
  entry.elevel = LOG_SERVER_ONLY;
  entry.cursorpos = 0;
  ThrowErrorData(&entry);
}

void serve_outer(Incoming& call, MemoryContext memory) {
  call.started = true;
  const CallHeader header = call.header();
  server->last_relayed_before_call = server->last_relayed;
  // A cancel that came between calls was meant for one that has ended.
  QueryCancelPending = false;
  if (!get_timeout_active(CLIENT_CONNECTION_CHECK_TIMEOUT)) {
    enable_timeout_after(CLIENT_CONNECTION_CHECK_TIMEOUT, kCheckCallerMs);
  }
  PortalContext = memory;
  ErrorData* contained = nullptr;
  NodeState state{};
  ErrorData* error = catch_error([&] {
    if (header.access != Access::control) {
      if (!call.session) Reader::malformed();
      served::begin_call(header);
      adopt_session(call.session);
      listing_of(MyProc).deadlock_timeout_ms = DeadlockTimeout;
      MemoryContextSwitchTo(memory);
    }
    pgstat_report_activity(STATE_RUNNING, Service::with_id(header.service).name);
    if (header.access == Access::read && call.abandoned) {
      // Nobody wants its rows any more.
    } else if (header.access == Access::read && served::is_kept()) {
      contained = contain([&] { run(call); });
    } else {
      run(call);
    }
    if (header.access != Access::control) served::end_call(header);
    state = served::report_state();
  });
  HOLD_INTERRUPTS();
  if (error != nullptr) {
    explain_deadlock(error);
    served::fail_call(header, *error);
    if (!IsTransactionState()) {
      if (MyReplicationSlot != nullptr) ReplicationSlotRelease();
      jit_reset_after_error();
    }
    state = served::report_state();
  }
  MemoryContextSwitchTo(memory);
  if (error == nullptr) error = contained;
  if (error != nullptr) {
    state.failed |= header.access == Access::control;
    recover(*error);
  }
  answer(call, error, state);
  RESUME_INTERRUPTS();
}

// Waits as an idle backend does.
Incoming& next_call() {
  for (bool reported = false;; reported = true) {
    dispatch();
    if (Incoming* call = server->inbox.first_waiting([](const Incoming&) { return true; })) {
      // The caller may be waiting for the last answer before this call can end.
      server->socket.flush();
      return *call;
    }
    server->socket.flush();
    const bool in_transaction = IsTransactionOrTransactionBlock();
    if (!reported) pgstat_report_activity(in_transaction ? STATE_IDLEINTRANSACTION : STATE_IDLE, nullptr);
    // The timer that watches the caller during calls also tells that a busy spell may be over.
    const bool ticked = !get_timeout_active(CLIENT_CONNECTION_CHECK_TIMEOUT);
    if (!in_transaction) pgstat_report_stat(ticked);
    InvalidateCatalogSnapshotConditionally();
    if (catchupInterruptPending) ProcessCatchupInterrupt();
    QueryCancelPending = false;
    CheckClientConnectionPending = false;
    CHECK_FOR_INTERRUPTS();
    server->socket.wait();
    if (ConfigReloadPending) {
      ConfigReloadPending = false;
      ProcessConfigFile(PGC_SIGHUP);
    }
  }
}

void shake_hands() {
  CallerSocket& socket = server->socket;
  const Nonce nonce = new_nonce();
  socket.put(FrameKind::handshake, 0, bytes_of(nonce));
  Frame greeting;
  while (!(greeting = socket.take())) {
    CHECK_FOR_INTERRUPTS();
    socket.wait();
  }
  Writer welcome;
  const ErrorData* error = catch_error([&] {
    StartTransactionCommand();
    XactReadOnly = RecoveryInProgress();
    PushActiveSnapshot(GetTransactionSnapshot());
    server->caller = answer_greeting(welcome, greeting.payload(), nonce);
    PopActiveSnapshot();
    CommitTransactionCommand();
  });
  greeting.release();
  if (error != nullptr) {
    socket.put(FrameKind::error, 0, error_fields(*error));
    socket.flush();
    ereport(LOG_SERVER_ONLY, errcode(error->sqlerrcode), errmsg("refused another node: %s", error->message));
    proc_exit(0);
  }
  socket.put(FrameKind::handshake, 0, welcome.view());
}

void configure_backend() {
  disable_all_timeouts(false);
  const auto set = [](const char* name, const char* value) {
    SetConfigOption(name, value, PGC_SUSET, PGC_S_OVERRIDE);
  };
  set("default_transaction_isolation", "read committed");
  set("client_connection_check_interval", psprintf("%d", kCheckCallerMs));
  if (GetConfigOption("transaction_timeout", true, false)) set("transaction_timeout", "0");
  // A coordinator that is cut off must not keep its locks for hours.
  set("tcp_keepalives_idle", "10");
  set("tcp_keepalives_interval", "5");
  set("tcp_keepalives_count", "3");
}

}  // namespace

void serve() {
  CommitTransactionCommand();
  MemoryContext memory = AllocSetContextCreate(TopMemoryContext, "colocate call", ALLOCSET_DEFAULT_SIZES);
  MemoryContextSwitchTo(memory);
  debug_query_string = nullptr;
  error_context_stack = nullptr;
  // There is no way back to PostgreSQL's loop, so an error outside a call ends the backend.
  PG_exception_stack = nullptr;
  configure_backend();
  server = new Server{CallerSocket::take_over()};
  shake_hands();
  list_backend({server->caller.caller, server->caller.caller_pid});
  set_ps_display(psprintf("serving node %d pid %d", server->caller.caller, server->caller.caller_pid));
  for (;;) {
    MemoryContextSwitchTo(memory);
    MemoryContextReset(memory);
    HOLD_CANCEL_INTERRUPTS();
    Incoming& call = next_call();
    RESUME_CANCEL_INTERRUPTS();
    serve_outer(call, memory);
  }
}

const Hello* served_session() { return server ? &server->caller : nullptr; }

// The handler of a detached call is a coordinator in its own right.
bool serving() {
  return server != nullptr &&
         !(server->running && server->running->call->header().access == Access::detached);
}

NodeId coordinator() { return serving() ? server->caller.caller : catalog::this_node(); }

void relay(CallHeader header, std::string_view request, Spool& input, Outcome& outcome) {
  if (server->running == nullptr) elog(ERROR, "cannot call another node while committing");
  CallerSocket& socket = server->socket;
  header.origin = server->running->call->id();
  mirror_subtransactions(header);
  const SessionState& session = session_state();
  if (session != server->sent_session) socket.put(FrameKind::session, 0, *session);
  server->sent_session = session;

  const uint32 id = ++server->last_relayed;
  socket.put(FrameKind::call, id, bytes_of(header), request);
  while (const auto chunk = input.pop()) {
    socket.put(FrameKind::input, id, *chunk);
    if (socket.unsent() >= kFlushSize) socket.flush();
  }
  socket.put(FrameKind::end_input, id);
  server->relayed.push_back({id, &outcome});
  pg::with_cleanup(
      [&] {
        while (!outcome.ended)
          serve_or_wait([](const Incoming& call) {
            return call.header().for_node && !must_wait_for_block(call.header());
          });
      },
      [] { server->relayed.pop_back(); });
}

void end_mirrored_subtransaction(bool committed) {
  if (server == nullptr || server->mirrored_levels.empty() ||
      server->mirrored_levels.back() != GetCurrentTransactionNestLevel())
    return;
  server->mirrored_levels.pop_back();
  CallHeader header{};
  header.access = Access::control;
  server->socket.put(FrameKind::call, ++server->last_relayed, bytes_of(header), bytes_of(committed));
  server->socket.put(FrameKind::end_input, server->last_relayed);
  server->socket.try_flush();
}

bool has_relayed() { return server->last_relayed != server->last_relayed_before_call; }

}  // namespace colocate::remote
