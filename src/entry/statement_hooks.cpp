// The hooks that every statement passes, and the order of our steps in each.
#include "colocate/advisor/counters.hpp"
#include "colocate/ddl/command.hpp"
#include "colocate/ddl/replication.hpp"
#include "colocate/entry/install.hpp"
#include "colocate/entry/steps.hpp"
#include "colocate/executor/moving_tables.hpp"
#include "colocate/executor/statement.hpp"
#include "colocate/pg/boundary.hpp"
#include "colocate/planner/plan.hpp"
#include "colocate/planner/route.hpp"
#include "colocate/txn/stable_functions.hpp"

namespace colocate::entry {
namespace {

// The first step encloses all the others.
constexpr std::array kStartSteps{
    start_with_cut,              // the snapshots that STABLE functions and REPEATABLE READ share
    advisor::start_timed,        // workload statistics
    start_after_switch,          // a snapshot older than a move of shards
    planner::start_chosen_plan,  // the keys choose a plan in place of the stub
    executor::start_statement,   // the snapshots of the nodes that the plan reaches
    start_guarded,               // written rows stay on their owner
    start_after_truncate,
};

constexpr std::array kUtilitySteps{
    run_noting_settings,          // changed settings follow to the nodes
    run_with_cut,                 // as start_with_cut, and imported snapshots
    run_after_switch,             // COPY and TRUNCATE wait for a move of shards
    run_explain,                  // the nodes get EXPLAIN's options
    run_copy_or_session_command,  // COPY, ANALYZE, LISTEN and the like
    ddl::process_utility,         // every node changes its schema
    run_procedure,                // a CALL goes to the owner of its key
};

// Those of PostgreSQL, or of the extensions loaded before this one.
ExecutorStart_hook_type next_start;
ExecutorFinish_hook_type next_finish;
ExecutorEnd_hook_type next_end;
ProcessUtility_hook_type next_utility;

PlannedStmt* on_plan(Query* query, const char* text, int options, ParamListInfo parameters) {
  return pg::boundary([&] {
    List* domain_checks = txn::domain_dependencies(query);
    PlannedStmt* plan = executor::plan_behind_gate(query, text, options, parameters, planner::plan_statement);
    plan->invalItems = list_concat(plan->invalItems, domain_checks);
    return plan;
  });
}

template <size_t kStep>
void start_from(QueryDesc* query, int eflags) {
  if constexpr (kStep == kStartSteps.size()) {
    next_start(query, eflags);
  } else {
    pg::boundary([&] { kStartSteps[kStep](query, eflags, start_from<kStep + 1>); });
  }
}

void on_finish(QueryDesc* query) {
  pg::boundary([&] { finish_guarded(query, next_finish); });
}

void on_end(QueryDesc* query) {
  pg::boundary([&] { advisor::count_statement(query); });
  next_end(query);
}

template <size_t kStep>
void run_from(PlannedStmt* plan, const char* text, bool read_only, ProcessUtilityContext context,
              ParamListInfo parameters, QueryEnvironment* environment, DestReceiver* destination,
              QueryCompletion* completion) {
  pg::Utility utility{next_utility, plan,        text,        read_only, context,
                      parameters,   environment, destination, completion};
  if constexpr (kStep + 1 < kUtilitySteps.size()) utility.next = run_from<kStep + 1>;
  pg::boundary([&] { kUtilitySteps[kStep](utility); });
}

template <class Hook>
Hook chain(Hook& hook, Hook ours, Hook standard) {
  const Hook previous = std::exchange(hook, ours);
  return previous ? previous : standard;
}

}  // namespace

void install_statement_hooks() {
  planner::next_planner = chain(planner_hook, on_plan, standard_planner);
  next_start = chain(ExecutorStart_hook, start_from<0>, standard_ExecutorStart);
  next_finish = chain(ExecutorFinish_hook, on_finish, standard_ExecutorFinish);
  next_end = chain(ExecutorEnd_hook, on_end, standard_ExecutorEnd);
  next_utility = chain(ProcessUtility_hook, run_from<0>, standard_ProcessUtility);
  ddl::next_utility_hook = next_utility;
}

}  // namespace colocate::entry
