#include "colocate/remote/served_transaction.hpp"

#include "colocate/pg/deferrable_triggers.hpp"
#include "colocate/pg/server.hpp"
#include "colocate/remote/relay_request.hpp"
#include "colocate/remote/report.hpp"

namespace colocate::remote::served {
namespace {

// Each of the coordinator's commands has a command id here, in the same order. Triggers use more of them here
// than there, so the two counters run in step only for a stretch.
class CommandMap {
 public:
  CommandId translate(CommandId theirs) {
    if (theirs >= unmapped_) extend(theirs);
    const auto stretch = std::partition_point(stretches_.begin(), stretches_.end(),
                                              [&](const Stretch& s) { return s.theirs <= theirs; }) -
                         1;
    return stretch->ours + (theirs - stretch->theirs);
  }
  bool empty() const { return unmapped_ == 0; }
  void clear() {
    stretches_.clear();
    unmapped_ = 0;
  }

 private:
  struct Stretch {
    CommandId theirs;
    CommandId ours;
  };

  // Commands that did not come here get an id too: an outer statement may write after an inner one.
  void extend(CommandId theirs) {
    if (!empty()) GetCurrentCommandId(true);
    CommandCounterIncrement();
    const CommandId ours = GetCurrentCommandId(false);
    if (empty() || ours - stretches_.back().ours != unmapped_ - stretches_.back().theirs) {
      stretches_.push_back({unmapped_, ours});
    }
    for (; unmapped_ < theirs; ++unmapped_) {
      CHECK_FOR_INTERRUPTS();
      GetCurrentCommandId(true);
      CommandCounterIncrement();
    }
    ++unmapped_;
  }

  std::vector<Stretch> stretches_;
  CommandId unmapped_ = 0;
};

CommandMap commands;
std::string first_error;

struct State {
  bool open = false;
  bool kept = false;  // by Access::keep
  bool held = false;
  bool fired = false;    // the deferred triggers, since the last call
  bool written = false;  // by a write, or an isolation level that keeps its snapshot
  int savepoints = 0;
  std::optional<int> failed_at;  // the savepoint depth that the coordinator has yet to roll back
  CommandId command_at_call = FirstCommandId;
} state;

bool has_xid() { return TransactionIdIsValid(GetTopTransactionIdIfAny()); }

void forget() {
  state = {};
  commands.clear();
}

// PostgreSQL asserts that a transaction starts outside any security context.
void leave_security_context() { SetUserIdAndSecContext(GetOuterUserId(), 0); }

// The client may hear of a later call before it hears of the one that failed.
void check_not_failed() {
  if (state.failed_at) raise_report(first_error);
}

void release_all_savepoints() {
  check_not_failed();
  release_savepoint(1);
}

bool has_queued_a_trigger() {
  for (MemoryContext child = TopTransactionContext->firstchild; child != nullptr; child = child->nextchild) {
    if (strcmp(child->name, "AfterTriggerEvents") == 0) return true;
  }
  return false;
}

void note_access(const CallHeader& header) {
  state.fired = false;
  state.kept |= header.access == Access::keep;
  state.written |= is_write(header.access) || header.isolation > XACT_READ_COMMITTED;
  if (header.access != Access::detached &&
      (header.access != Access::read || !commands.empty() || has_xid())) {
    commands.translate(header.command);
  }
}

}  // namespace

void begin_call(const CallHeader& header) {
  check_not_failed();
  pg::set_start_times(header.transaction_start, header.transaction_start);
  if (!state.open) {
    leave_security_context();
    StartTransactionCommand();
    state.open = true;
    XactIsoLevel = header.isolation;
    XactDeferrable = false;
  }
  pg::set_start_times(header.transaction_start, header.statement_start);
  for (; state.savepoints < header.savepoints; ++state.savepoints) {
    CHECK_FOR_INTERRUPTS();
    BeginInternalSubTransaction(nullptr);
  }
  XactReadOnly = header.read_only;
  note_access(header);
  state.command_at_call = GetCurrentCommandId(false);
}

void begin_inner_call(const CallHeader& header) {
  if (IsInParallelMode()) return;
  CommandCounterIncrement();
  note_access(header);
}

void end_call(const CallHeader& header) {
  if (header.access == Access::detached) {
    if (IsTransactionState()) CommitTransactionCommand();
    forget();
    return;
  }
  if (header.access == Access::lone_write ? !has_relayed() : !is_kept()) {
    commit();
  } else {
    CommandCounterIncrement();
  }
}

void fail_call(const CallHeader& header, const ErrorData& error) {
  if (header.access == Access::detached || (!state.failed_at && (!state.open || !is_kept()))) {
    abort();
  } else if (!state.failed_at) {
    // Rolling back now, as one server would, frees the locks that others wait for.
    const int depth = header.access == Access::control ? 0 : state.savepoints;
    failing = true;
    if (depth == 0) {
      abort();
    } else {
      roll_back_savepoint(depth);
    }
    failing = false;
    state.failed_at = depth;
    first_error = error_fields(error);
  }
}

NodeState report_state() {
  const bool failed = state.failed_at.has_value();
  if (!state.open) return {.open = failed, .failed = failed};
  NodeState report = report_inner_state();
  report.failed = failed;
  report.used_command = report.wrote && GetCurrentCommandId(false) != state.command_at_call;
  return report;
}

NodeState report_inner_state() {
  const bool wrote = has_xid();
  return {.open = true,
          .wrote = wrote,
          .deferred = wrote && !state.fired && has_queued_a_trigger() &&
                      pg::deferrable_triggers() != pg::Deferrable::none};
}

bool is_kept() { return state.kept || state.held || state.written || has_xid(); }

void hold(bool held) { state.held = held && state.open; }

void begin_own_transaction() {
  leave_security_context();
  StartTransactionCommand();
}

CommandId local_command(CommandId coordinators) {
  if (!serving()) return coordinators;
  return commands.empty() ? GetCurrentCommandId(false) : commands.translate(coordinators);
}

void release_savepoint(int depth) {
  for (; state.savepoints >= depth; --state.savepoints) ReleaseCurrentSubTransaction();
  if (state.failed_at && *state.failed_at >= depth) state.failed_at = depth - 1;
}

void roll_back_savepoint(int depth) {
  while (state.open && GetCurrentTransactionNestLevel() > depth) RollbackAndReleaseCurrentSubTransaction();
  state.savepoints = std::min(state.savepoints, depth - 1);
  if (state.failed_at && *state.failed_at >= depth) state.failed_at.reset();
  if (!failing && when_failure_is_known != nullptr) when_failure_is_known();
}

void fire_deferred_triggers() {
  release_all_savepoints();
  if (!state.open) return;
  AfterTriggerFireDeferred();
  state.fired = true;
}

void prepare(const char* gid) {
  release_all_savepoints();
  if (!state.open) elog(ERROR, "there is no transaction to prepare");
  if ((MyXactFlags & XACT_FLAGS_ACCESSEDTEMPNAMESPACE) != 0) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("cannot commit on several nodes after a function made a temporary table on another node"),
            errdetail("Row triggers run where the row is, and a node cannot prepare such a transaction."),
            errhint("Use a WITH query or an unlogged table there, or write one key per transaction."));
  }
  BeginTransactionBlock();
  CommitTransactionCommand();
  if (!PrepareTransactionBlock(gid)) elog(ERROR, "could not prepare the transaction");
  CommitTransactionCommand();
  forget();
}

void commit() {
  release_all_savepoints();
  if (state.open) CommitTransactionCommand();
  forget();
}

void end_reading() { state.failed_at ? abort() : commit(); }

void abort() {
  AbortOutOfAnyTransaction();
  forget();
  if (!failing && when_failure_is_known != nullptr) when_failure_is_known();
}

}  // namespace colocate::remote::served
