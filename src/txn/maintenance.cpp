#include "colocate/txn/maintenance.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/pg/scan.hpp"
#include "colocate/pg/server.hpp"
#include "colocate/pg/shared_memory.hpp"
#include "colocate/txn/deadlock.hpp"
#include "colocate/txn/in_doubt.hpp"
#include "colocate/txn/recovery.hpp"

extern "C" {
#include "catalog/pg_database.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/sinval.h"
}

namespace colocate::txn {
namespace {

constexpr int64 kLauncherTickUs = 100'000;
constexpr size_t kMostWorkers = 2;
constexpr int64 kBetweenPassesUs = 500'000;
constexpr int64 kRepeatUs = 1'000'000;
constexpr int64 kEventuallyUs = 10'000'000;

struct Request {
  Oid database;
  int64 due;
};

// The launcher empties it at each tick, and a backend asks only for its own database.
struct Mailbox {
  static size_t capacity() { return 2 * static_cast<size_t>(MaxBackends); }
  size_t count = 0;
};

pg::Shared<Mailbox, Request> mailbox("colocate maintenance");

std::vector<bool (*)()> tasks;

void request_in(int64 delay_us) {
  const int64 due = pg::steady_clock() + delay_us;
  mailbox.locked(LW_EXCLUSIVE, [&] {
    for (Request& request : mailbox.items(mailbox->count)) {
      if (request.database != MyDatabaseId) continue;
      request.due = std::min(request.due, due);
      return;
    }
    if (mailbox->count < Mailbox::capacity()) mailbox.items()[mailbox->count++] = {MyDatabaseId, due};
  });
}

BackgroundWorker describe_worker(const char* name, const char* function) {
  BackgroundWorker worker{};
  strlcpy(worker.bgw_name, name, sizeof(worker.bgw_name));
  strlcpy(worker.bgw_type, name, sizeof(worker.bgw_type));
  strlcpy(worker.bgw_library_name, "colocate", sizeof(worker.bgw_library_name));
  strlcpy(worker.bgw_function_name, function, sizeof(worker.bgw_function_name));
  worker.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION;
  worker.bgw_start_time = BgWorkerStart_RecoveryFinished;
  worker.bgw_restart_time = BGW_NEVER_RESTART;
  return worker;
}

void start_process(Oid database) {
  pqsignal(SIGHUP, SignalHandlerForConfigReload);
  pqsignal(SIGTERM, die);
  BackgroundWorkerUnblockSignals();
  BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, 0);
  const auto set = [](const char* name, const char* value) {
    SetConfigOption(name, value, PGC_SUSET, PGC_S_OVERRIDE);
  };
  set("default_transaction_isolation", "read committed");
  set("default_transaction_read_only", "off");
  set("search_path", "pg_catalog, pg_temp");
  // One silent node, or one lock, must not hold up the rest of a pass.
  set("colocate.node_timeout", "2s");
  set("lock_timeout", "1s");
}

// The launcher's view of one database.
struct Schedule {
  std::optional<int64> due;
  int64 last_started = 0;
  bool has_new_wait = false;  // one that became overdue after that, and may have closed a cycle
  BackgroundWorkerHandle* worker = nullptr;
};

std::map<Oid, Schedule> schedules;

void schedule(Oid database, int64 due) {
  std::optional<int64>& planned = schedules[database].due;
  planned = std::min(planned.value_or(due), due);
}

void schedule_now(Oid database) { schedule(database, pg::steady_clock()); }

int64 next_tick = 0;

void schedule_for_wait(Oid database, int64 overdue_at) {
  if (overdue_at > pg::steady_clock()) {
    next_tick = std::min(next_tick, overdue_at);
    return;
  }
  schedule_now(database);
  schedules[database].has_new_wait |= overdue_at > schedules[database].last_started;
}

void collect_requests() {
  pg::Vector<Request> requests;
  requests.reserve(Mailbox::capacity());
  mailbox.locked(LW_EXCLUSIVE, [&] {
    for (const Request& request : mailbox.items(std::exchange(mailbox->count, 0)))
      requests.push_back(request);
  });
  for (const Request& request : requests) schedule(request.database, request.due);
  each_database_in_doubt(kRecoverAfterUs, schedule_now);
  each_lock_wait(schedule_for_wait);
}

bool database_exists(Oid database) {
  bool exists = true;
  attempt([&] { exists = SearchSysCacheExists1(DATABASEOID, ObjectIdGetDatum(database)); });
  return exists;
}

void launch_due_workers() {
  const int64 now = pg::steady_clock();
  size_t running = 0;
  pg::Vector<std::pair<int64, Oid>> due;
  for (auto& [database, plan] : schedules) {
    pid_t pid;
    if (plan.worker != nullptr && GetBackgroundWorkerPid(plan.worker, &pid) == BGWH_STOPPED) {
      pfree(std::exchange(plan.worker, nullptr));
    }
    running += plan.worker != nullptr;
    if (plan.worker == nullptr && plan.due && *plan.due <= now &&
        (plan.has_new_wait || now - plan.last_started >= kBetweenPassesUs)) {
      due.emplace_back(*plan.due, database);
    }
  }
  std::sort(due.begin(), due.end());
  for (const auto& [time, database] : due) {
    if (running == kMostWorkers) return;
    Schedule& plan = schedules[database];
    if (!database_exists(database)) {
      schedules.erase(database);
      continue;
    }
    BackgroundWorker worker = describe_worker("colocate maintenance", "colocate_maintain");
    worker.bgw_main_arg = ObjectIdGetDatum(database);
    worker.bgw_notify_pid = MyProcPid;
    if (!pg::in_context(TopMemoryContext,
                        [&] { return RegisterDynamicBackgroundWorker(&worker, &plan.worker); }))
      return;
    plan.due.reset();
    plan.last_started = now;
    plan.has_new_wait = false;
    ++running;
  }
}

void run_launcher() {
  start_process(InvalidOid);
  MemoryContext memory = pg::new_context(TopMemoryContext, "colocate launcher");
  MemoryContextSwitchTo(memory);
  attempt([] {
    pg::scan(DatabaseRelationId, InvalidOid, {}, [](pg::Row row) {
      const auto& database = row.as<FormData_pg_database>();
      if (database.datallowconn && !database.datistemplate) schedule_now(database.oid);
    });
  });
  for (;;) {
    next_tick = pg::steady_clock() + kLauncherTickUs;
    collect_requests();
    launch_due_workers();
    MemoryContextReset(memory);
    pg::nap(std::max<int64>(0, next_tick - pg::steady_clock()) / 1000 + 1);
    if (catchupInterruptPending) ProcessCatchupInterrupt();
    if (std::exchange(ConfigReloadPending, false)) ProcessConfigFile(PGC_SIGHUP);
  }
}

void run_pass(Oid database) {
  start_process(database);
  MemoryContextSwitchTo(pg::new_context(TopMemoryContext, "colocate maintenance"));
  bool active = false;
  bool again = !attempt([&] {
    in_doubt_version();
    active = catalog::active();
  });
  if (active) {
    static bool has_long_wait;
    each_lock_wait([](Oid waiting, int64 overdue_at) {
      has_long_wait |= waiting == MyDatabaseId && overdue_at <= pg::steady_clock();
    });
    if (has_long_wait) break_deadlocks();
    resolve_leftovers();
    again |= retire_decisions();
    for (const auto task : tasks) {
      if (!attempt([&] { again |= task(); })) again = true;
    }
  }
  if (again) request_in(kRepeatUs);
}

}  // namespace

void request_maintenance(Urgency urgency) {
  // A request that is less than half-way to its time covers this one.
  static int64 last_asked = -kEventuallyUs;
  if (urgency == Urgency::now) {
    request_in(0);
  } else if (const int64 now = pg::steady_clock(); now - last_asked > kEventuallyUs / 2) {
    last_asked = now;
    request_in(kEventuallyUs);
  }
}

void on_maintenance(bool (*task)()) { tasks.push_back(task); }

void log_failed_attempt(const ErrorData& error) {
  // A node that is down would otherwise fill the log, and colocate.health shows it.
  const bool unreachable = ERRCODE_TO_CATEGORY(error.sqlerrcode) == ERRCODE_CONNECTION_EXCEPTION;
  ereport(unreachable ? DEBUG1 : LOG, errcode(error.sqlerrcode),
          errmsg("colocate maintenance failed: %s", error.message),
          error.detail ? errdetail("%s", error.detail) : 0);
}

void install_maintenance() {
  BackgroundWorker launcher = describe_worker("colocate launcher", "colocate_launch");
  launcher.bgw_restart_time = 1;
  RegisterBackgroundWorker(&launcher);
}

}  // namespace colocate::txn

extern "C" {
PGDLLEXPORT void colocate_launch(Datum /*unused*/) { colocate::pg::boundary(colocate::txn::run_launcher); }
PGDLLEXPORT void colocate_maintain(Datum database) {
  colocate::pg::boundary([&] { colocate::txn::run_pass(DatumGetObjectId(database)); });
}
}
