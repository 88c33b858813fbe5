// Hooks for writes, COPY, statistics and the functions that belong to a session.
#include "colocate/entry/install.hpp"
#include "colocate/entry/steps.hpp"
#include "colocate/executor/copy.hpp"
#include "colocate/executor/early_triggers.hpp"
#include "colocate/executor/held_triggers.hpp"
#include "colocate/executor/reference_writes.hpp"
#include "colocate/executor/session_calls.hpp"
#include "colocate/executor/session_commands.hpp"
#include "colocate/executor/session_functions.hpp"
#include "colocate/executor/statement.hpp"
#include "colocate/executor/statistics.hpp"
#include "colocate/executor/temporary_names.hpp"
#include "colocate/executor/write_guard.hpp"
#include "colocate/pg/boundary.hpp"

namespace colocate::entry {
namespace {

needs_fmgr_hook_type next_needs_fmgr;
object_access_hook_type next_object_access;

// PostgreSQL does not inline a function that needs the hook.
bool needs_fmgr(Oid function) {
  return (next_needs_fmgr && next_needs_fmgr(function)) ||
         pg::boundary([&] { return executor::must_not_inline(function); });
}

void on_object_access(ObjectAccessType access, Oid catalog, Oid object, int sub_id, void* argument) {
  if (access == OAT_FUNCTION_EXECUTE && object == F_SETSEED) executor::note_seed();
  if (next_object_access) next_object_access(access, catalog, object, sub_id, argument);
}

void on_subtransaction(SubXactEvent event, SubTransactionId id, SubTransactionId /*parent*/,
                       void* /*unused*/) {
  if (event == SUBXACT_EVENT_ABORT_SUB) executor::resend_reference_changes(id);
}

}  // namespace

void start_guarded(QueryDesc* query, int eflags, ExecutorStart_hook_type next) {
  executor::send_reference_changes();
  executor::refuse_hidden_tables(query);
  next(query, eflags);
  if ((eflags & EXEC_FLAG_EXPLAIN_ONLY) != 0) return;
  executor::start_guards(query);
  executor::hide_triggers_of_cascade(query);
}

void finish_guarded(QueryDesc* query, ExecutorFinish_hook_type next) {
  executor::settle_guards(query);
  executor::finish_writes(query);
  executor::finish_statement(query, next);
}

void run_copy_or_session_command(const pg::Utility& utility) {
  executor::send_reference_changes();
  const Node* command = utility.statement();
  if (executor::forward_session_command(command)) return;
  if (const auto rows = IsA(command, CopyStmt)
                            ? executor::copy(utility.plan, utility.source, utility.environment)
                            : std::nullopt) {
    if (utility.completion) SetQueryCompletion(utility.completion, CMDTAG_COPY, *rows);
    CommandCounterIncrement();
    return;
  }
  const executor::RecordedSizes sizes(command);
  pg::Utility bound = utility;
  bound.plan = executor::bind_call_arguments(utility.plan);
  bound.run();
  sizes.restore();
  executor::repeat_session_command(command);
  executor::note_temporary_name(command);
  if (IsA(command, VacuumStmt)) executor::gather_statistics(reinterpret_cast<const VacuumStmt*>(command));
}

void install_writes() {
  next_needs_fmgr = std::exchange(needs_fmgr_hook, needs_fmgr);
  next_object_access = std::exchange(object_access_hook, on_object_access);
  RegisterSubXactCallback(on_subtransaction, nullptr);
  executor::install_temporary_names();
  executor::define_seed_setting();
}

}  // namespace colocate::entry

COLOCATE_FUNCTION(guard_partition) {
  colocate::executor::guard_new_partitions(fcinfo->flinfo->fn_mcxt);
  PG_RETURN_BOOL(true);
}

COLOCATE_FUNCTION(call_in_session) { return colocate::executor::call_in_session(fcinfo); }

COLOCATE_FUNCTION(next_of_many) { return colocate::executor::next_of_many(fcinfo); }

COLOCATE_FUNCTION(fire_early) { return colocate::executor::fire_early(fcinfo); }
