#include "colocate/remote/server.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/pg/memory.hpp"
#include "colocate/pg/server.hpp"
#include "colocate/remote/directory.hpp"
#include "colocate/remote/report.hpp"
#include "colocate/remote/served_calls.hpp"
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

constexpr int kCheckCallerMs = 500;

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
      contained = contain([&] { run_call(call); });
    } else {
      run_call(call);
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
  answer_call(call, error, state);
  RESUME_INTERRUPTS();
}

// Waits as an idle backend does.
Incoming& next_call() {
  for (bool reported = false;; reported = true) {
    accept_frames();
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

}  // namespace colocate::remote
