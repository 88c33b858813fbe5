#include "colocate/relocate/job_runner.hpp"

#include "colocate/pg/names.hpp"
#include "colocate/relocate/locks.hpp"
#include "colocate/relocate/online.hpp"
#include "colocate/remote/report.hpp"
#include "colocate/remote/session.hpp"
#include "colocate/remote/sql.hpp"
#include "colocate/txn/maintenance.hpp"
#include "colocate/txn/snapshot_hold.hpp"

#include <csignal>

extern "C" {
#include "postmaster/bgworker.h"
}

namespace colocate::relocate {
namespace {

constexpr char kWorkerType[] = "colocate job";
constexpr long kPollMilliseconds = 10;
constexpr long kFirstRetryMilliseconds = 50;
constexpr long kLongestRetryMilliseconds = 1000;

BackgroundWorkerHandle* launched = nullptr;

// The worker holds it for as long as it runs.
LOCKTAG runner_lock() {
  LOCKTAG tag;
  SET_LOCKTAG_OBJECT(tag, MyDatabaseId, catalog::metadata_relation("catalog_job"), 0, 0);
  return tag;
}

// Whatever the server's defaults are, a job is never timed out, and what it commits is durable.
void override_settings() {
  for (const char* name : {"statement_timeout", "lock_timeout", "idle_in_transaction_session_timeout",
                           "idle_session_timeout", "transaction_timeout", "default_transaction_read_only"}) {
    if (GetConfigOption(name, true, false)) SetConfigOption(name, "0", PGC_SUSET, PGC_S_SESSION);
  }
  SetConfigOption("default_transaction_isolation", "read committed", PGC_SUSET, PGC_S_SESSION);
  SetConfigOption("synchronous_commit", "on", PGC_SUSET, PGC_S_SESSION);
  SetConfigOption("search_path", "pg_catalog", PGC_SUSET, PGC_S_SESSION);
}

// Does the next thing that the job needs. Returns false once it has ended.
bool advance() {
  std::optional<Job> job;
  in_transaction([&] {
    job = catalog::active() ? active_job() : std::nullopt;
    // The job's own SQL, which runs as a superuser, sets a path of its own.
    if (job) SetConfigOption("search_path", job->search_path, PGC_SUSET, PGC_S_SESSION);
    remote::settings_may_have_changed();
  });
  if (!job || job->state != "running") return false;
  if (job->stage == Stage::switched) {
    verify_switch(*job);
  } else if (job->stage != Stage::unstarted) {
    clean_up(*job);
  } else if (!job->stopping && job->step < std::ssize(job->steps)) {
    copy_and_switch(*job);
  } else {
    in_transaction([&] {
      update_job(job->id, remote::Access::write,
                 job->step < std::ssize(job->steps)
                     ? "state = outcome, phase = NULL, finished_at = clock_timestamp()"
                     : "state = 'finished', phase = NULL, finished_at = clock_timestamp(), progress = 1, "
                       "error_code = NULL, error = NULL, error_detail = NULL");
    });
    return false;
  }
  return true;
}

// A node that is down or busy will be back.
bool is_passing(int code) {
  const int category = ERRCODE_TO_CATEGORY(code);
  return category == ERRCODE_CONNECTION_EXCEPTION || category == ERRCODE_TRANSACTION_ROLLBACK ||
         category == ERRCODE_OPERATOR_INTERVENTION || code == ERRCODE_LOCK_NOT_AVAILABLE ||
         code == ERRCODE_TOO_MANY_CONNECTIONS;
}

// Decides what an error means for the job. Returns whether to pause before going on.
bool record_failure(const ErrorData& error) {
  const std::optional<Job> job = active_job();
  if (!job) return false;
  const auto update = [&](const char* assignments) {
    update_job(job->id, remote::Access::write, assignments);
  };
  if (error.sqlerrcode == ERRCODE_QUERY_CANCELED) {
    update("outcome = coalesce(outcome, 'cancelled')");
    return false;
  }
  if (job->stopping && job->stage == Stage::marked && job->error)
    return true;  // the first error is the cause
  update_job(job->id, remote::Access::write, "error_code = $2::text, error = $3::text",
             pstrdup(unpack_sql_state(error.sqlerrcode)), error.message);
  update_job(job->id, remote::Access::write, "error_detail = nullif($2::text, '')",
             error.detail ? error.detail : "");
  if (job->stage == Stage::switched && error.sqlerrcode == ERRCODE_DATA_CORRUPTED) {
    update("state = 'halted'");
    return false;
  }
  if (job->stage >= Stage::switched || (is_passing(error.sqlerrcode) && job->attempts > 0)) return true;
  update("outcome = coalesce(outcome, 'failed')");
  return false;
}

// Returns the error, in `keep`, with the transaction aborted.
template <class Work>
ErrorData* catching(MemoryContext keep, Work&& work) {
  ErrorData* error = pg::in_context(keep, [&] { return remote::catch_error(work); });
  if (error == nullptr) return nullptr;
  AbortOutOfAnyTransaction();
  ereport(LOG, errcode(error->sqlerrcode), errmsg("a job was interrupted: %s", error->message));
  return error;
}

void raise_outcome(const Job& job) {
  if (job.state == "cancelled") {
    ereport(ERROR, errcode(ERRCODE_QUERY_CANCELED), errmsg("job %s was cancelled", pg::to_text(job.id)));
  }
  const char* code = job.error_code;
  ereport(ERROR, errcode(MAKE_SQLSTATE(code[0], code[1], code[2], code[3], code[4])), errmsg("%s", job.error),
          job.error_detail ? errdetail("%s", job.error_detail) : 0,
          job.active()
              ? errhint("Job %s keeps the old rows until colocate.finish_job is called.", pg::to_text(job.id))
              : errhint("Job %s has undone the step that failed.", pg::to_text(job.id)));
}

}  // namespace

bool launch_runner(TransactionId submitter) {
  BackgroundWorker worker{};
  strlcpy(worker.bgw_name, kWorkerType, sizeof(worker.bgw_name));
  strlcpy(worker.bgw_type, kWorkerType, sizeof(worker.bgw_type));
  strlcpy(worker.bgw_library_name, "colocate", sizeof(worker.bgw_library_name));
  strlcpy(worker.bgw_function_name, "colocate_job_main", sizeof(worker.bgw_function_name));
  worker.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION;
  worker.bgw_start_time = BgWorkerStart_RecoveryFinished;
  worker.bgw_restart_time = BGW_NEVER_RESTART;
  worker.bgw_main_arg = ObjectIdGetDatum(MyDatabaseId);
  memcpy(worker.bgw_extra, &submitter, sizeof(submitter));

  if (launched) pfree(std::exchange(launched, nullptr));
  return pg::in_context(TopMemoryContext,
                        [&] { return RegisterDynamicBackgroundWorker(&worker, &launched); });
}

void interrupt_runner() {
  pid_t pid;
  if (launched && GetBackgroundWorkerPid(launched, &pid) == BGWH_STARTED) kill(pid, SIGINT);
}

bool resume_job() {
  if (!catalog::active() || catalog::this_node() != kHomeNode) return false;
  const std::optional<Job> job = active_job();
  if (!job || job->state != "running") return false;
  const LOCKTAG lock = runner_lock();
  if (LockAcquire(&lock, ShareLock, false, true) != LOCKACQUIRE_NOT_AVAIL) {
    LockRelease(&lock, ShareLock, false);
    launch_runner();
  }
  return true;
}

void await_runner() {
  txn::let_switches_pass();
  const LOCKTAG lock = runner_lock();
  LockAcquire(&lock, ShareLock, false, false);
  LockRelease(&lock, ShareLock, false);
  if (const std::optional<Job> job = active_job(); job && job->state == "halted") raise_outcome(*job);
  sleep_for(kPollMilliseconds);
}

void run_jobs(Oid database) {
  BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, 0);
  before_shmem_exit([](int /*code*/, Datum) { LockReleaseSession(DEFAULT_LOCKMETHOD); }, 0);
  override_settings();
  MemoryContext context = pg::new_context(TopMemoryContext, "colocate job");
  MemoryContext error_context = pg::new_context(TopMemoryContext, "colocate job error");
  const auto take_over = [] {
    TransactionId submitter;
    memcpy(&submitter, MyBgworkerEntry->bgw_extra, sizeof(submitter));
    if (TransactionIdIsValid(submitter)) XactLockTableWait(submitter, nullptr, nullptr, XLTW_None);
    const LOCKTAG lock = runner_lock();
    // The maintenance worker then keeps watch, and starts this one again should it die.
    if (LockAcquire(&lock, ExclusiveLock, true, false) == LOCKACQUIRE_OK) txn::request_maintenance();
  };

  ErrorData* error = nullptr;
  long retry_after = kFirstRetryMilliseconds;
  for (bool more = true; more; MemoryContextSwitchTo(TopMemoryContext)) {
    error = catching(error_context, [&] {
      MemoryContextSwitchTo(context);
      MemoryContextReset(context);
      in_transaction(take_over);  // again each time, since an abort releases the lock
      bool pause = false;
      if (error) in_transaction([&] { pause = record_failure(*error); });
      MemoryContextReset(error_context);
      if (pause) sleep_for(std::exchange(retry_after, std::min(2 * retry_after, kLongestRetryMilliseconds)));
      more = advance();
    });
  }
}

void await_job_end(int64 id) {
  txn::let_switches_pass();
  MemoryContext context = pg::new_context(CurrentMemoryContext, "colocate job poll");
  const char* reported = "";
  for (;; MemoryContextReset(context)) {
    const Job job = pg::in_context(context, [&] { return read_job(id); });
    if (!job.active()) break;
    if (job.state == "halted") raise_outcome(job);
    if (job.error && !job.stopping && strcmp(job.error, reported) != 0) {
      reported = pstrdup(job.error);
      ereport(WARNING, errmsg("job %s will try again: %s", pg::to_text(id), job.error));
    }
    sleep_for(kPollMilliseconds);
  }
  MemoryContextDelete(context);
  AcceptInvalidationMessages();
}

void wait_for_job(int64 id) {
  await_job_end(id);
  if (const Job job = read_job(id); job.state != "finished") raise_outcome(job);
}

void finish_halted_job(const Job& job) {
  if (job.state != "halted") {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("job %s is not halted", pg::to_text(job.id)));
  }
  update_job(job.id, remote::Access::write, "state = 'running', error = NULL, stage = $2::text::smallint",
             pg::to_text(static_cast<int16>(Stage::verified)));
  launch_runner(GetTopTransactionId());
}

void cancel_job(int64 id) {
  if (read_job(id).state != "running") return;
  update_job(id, remote::Access::detached, "outcome = coalesce(outcome, 'cancelled')");
  remote::run_sql(std::span(&kHomeNode, 1), remote::Access::detached, remote::RunAs::superuser,
                  "SELECT pg_cancel_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid) "
                  "WHERE backend_type = $1::text AND database = $2::oid AND classid = "
                  "'colocate.catalog_job'::regclass AND granted",
                  {kWorkerType, pg::to_text(MyDatabaseId)});
}

}  // namespace colocate::relocate
