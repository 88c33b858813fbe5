// Hooks for writes, COPY, statistics and the functions that belong to a session.
#include "colocate/entry/install.hpp"
#include "colocate/executor/copy.hpp"
#include "colocate/executor/held_triggers.hpp"
#include "colocate/executor/reference_writes.hpp"
#include "colocate/executor/session_commands.hpp"
#include "colocate/executor/session_functions.hpp"
#include "colocate/executor/statement.hpp"
#include "colocate/executor/statistics.hpp"
#include "colocate/executor/temporary_names.hpp"
#include "colocate/executor/write_guard.hpp"
#include "colocate/pg/boundary.hpp"

namespace colocate::entry {
namespace {

ExecutorStart_hook_type next_executor_start;
ExecutorFinish_hook_type next_executor_finish;
ProcessUtility_hook_type next_process_utility;
needs_fmgr_hook_type next_needs_fmgr;

void executor_start(QueryDesc* statement, int eflags) {
  pg::boundary([&] {
    executor::send_reference_changes();
    executor::refuse_hidden_tables(statement);
    next_executor_start(statement, eflags);
    if ((eflags & EXEC_FLAG_EXPLAIN_ONLY) != 0) return;
    executor::start_guards(statement);
    executor::hide_triggers_of_cascade(statement);
  });
}

void executor_finish(QueryDesc* statement) {
  pg::boundary([&] {
    executor::settle_guards(statement);
    executor::finish_writes(statement);
    executor::finish_statement(statement, next_executor_finish);
  });
}

void process_utility(PlannedStmt* statement, const char* text, bool read_only_tree,
                     ProcessUtilityContext context, ParamListInfo parameters, QueryEnvironment* environment,
                     DestReceiver* destination, QueryCompletion* completion) {
  pg::boundary([&] {
    executor::send_reference_changes();
    const Node* command = statement->utilityStmt;
    if (executor::forward_session_command(command)) return;
    if (const auto rows =
            IsA(command, CopyStmt) ? executor::copy(statement, text, environment) : std::nullopt) {
      if (completion) SetQueryCompletion(completion, CMDTAG_COPY, *rows);
      CommandCounterIncrement();
      return;
    }
    const executor::RecordedSizes sizes(command);
    next_process_utility(executor::bind_call_arguments(statement), text, read_only_tree, context, parameters,
                         environment, destination, completion);
    sizes.restore();
    executor::repeat_session_command(command);
    executor::note_temporary_name(command);
    if (IsA(command, VacuumStmt)) executor::gather_statistics(reinterpret_cast<const VacuumStmt*>(command));
  });
}

// PostgreSQL does not inline a function that needs the hook.
bool needs_fmgr(Oid function) {
  return (next_needs_fmgr && next_needs_fmgr(function)) ||
         pg::boundary([&] { return executor::must_not_inline(function); });
}

void on_subtransaction(SubXactEvent event, SubTransactionId id, SubTransactionId /*parent*/,
                       void* /*unused*/) {
  if (event == SUBXACT_EVENT_ABORT_SUB) executor::resend_reference_changes(id);
}

template <class Hook>
Hook chain(Hook& hook, Hook ours, Hook standard) {
  const Hook previous = std::exchange(hook, ours);
  return previous ? previous : standard;
}

}  // namespace

void install_writes() {
  next_executor_start = chain(ExecutorStart_hook, executor_start, standard_ExecutorStart);
  next_executor_finish = chain(ExecutorFinish_hook, executor_finish, standard_ExecutorFinish);
  next_process_utility = chain(ProcessUtility_hook, process_utility, standard_ProcessUtility);
  next_needs_fmgr = std::exchange(needs_fmgr_hook, needs_fmgr);
  RegisterSubXactCallback(on_subtransaction, nullptr);
  executor::install_temporary_names();
}

}  // namespace colocate::entry

COLOCATE_FUNCTION(guard_partition) {
  colocate::executor::guard_new_partitions(fcinfo->flinfo->fn_mcxt);
  PG_RETURN_BOOL(true);
}

COLOCATE_FUNCTION(call_in_session) { return colocate::executor::call_in_session(fcinfo); }
