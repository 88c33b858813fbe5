// The functions that start, watch and stop jobs, and the job's background worker.
#include "colocate/entry/placement_call.hpp"
#include "colocate/executor/moving_tables.hpp"
#include "colocate/pg/names.hpp"
#include "colocate/relocate/job_runner.hpp"
#include "colocate/relocate/operation.hpp"
#include "colocate/relocate/verify.hpp"

extern "C" {
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
}

namespace colocate::entry {
namespace {

relocate::Job own_job(Arguments arguments) {
  const relocate::Job job = relocate::read_job(DatumGetInt64(arguments.required(0, "job_id")));
  if (!has_privs_of_role(GetUserId(), job.owner)) {
    ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
            errmsg("must be owner of job %s", pg::to_text(job.id)));
  }
  return job;
}

}  // namespace

COLOCATE_FUNCTION(visible_jobs) {
  return DirectFunctionCall1(jsonb_in, CStringGetDatum(relocate::visible_jobs()));
}

COLOCATE_FUNCTION(dry_run) {
  pg::ResultSet result(fcinfo);
  relocate::dry_run(Arguments{fcinfo}.string(0, ""), result);
  PG_RETURN_VOID();
}

COLOCATE_HOME_FUNCTION(start_job) {
  const std::optional<int64> id = relocate::start_job(arguments.string(0, ""));
  arguments.fcinfo->isnull = !id;
  return Int64GetDatum(id.value_or(0));
}

COLOCATE_HOME_FUNCTION(wait_for_job) {
  if (relocate::active_job() &&
      (TransactionIdIsValid(GetTopTransactionIdIfAny()) || executor::holds_gate())) {
    ereport(ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION), errmsg("this transaction cannot wait for a job"),
            errdetail("It has written or used a moving table, so the job may be waiting for it."),
            errhint("Commit first."));
  }
  if (arguments.given(0)) {
    relocate::wait_for_job(DatumGetInt64(arguments.required(0, "job_id")));
  } else if (const auto job = relocate::active_job()) {
    relocate::await_job_end(job->id);
  }
  PG_RETURN_VOID();
}

COLOCATE_HOME_FUNCTION(cancel_job) {
  if (arguments.given(0)) {
    relocate::cancel_job(own_job(arguments).id);
  } else if (const auto job = relocate::active_job()) {
    arguments.fcinfo->args[0] = {Int64GetDatum(job->id), false};
    relocate::cancel_job(own_job(arguments).id);
  }
  PG_RETURN_VOID();
}

COLOCATE_HOME_FUNCTION(throttle_job) {
  const int64 rate = DatumGetInt64(arguments.required(1, "bytes_per_second"));
  if (rate < 0) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("bytes_per_second must not be negative"));
  }
  relocate::update_job(own_job(arguments).id, remote::Access::detached, "bytes_per_second = $2::text::bigint",
                       pg::to_text(rate));
  PG_RETURN_VOID();
}

COLOCATE_HOME_FUNCTION(finish_job) {
  relocate::finish_halted_job(own_job(arguments));
  PG_RETURN_VOID();
}

COLOCATE_FUNCTION(verify) {
  const Arguments arguments{fcinfo};
  pg::ResultSet result(fcinfo);
  relocate::verify(arguments.given(0) ? arguments.table() : InvalidOid, result);
  PG_RETURN_VOID();
}

extern "C" PGDLLEXPORT void colocate_job_main(Datum database) {
  pqsignal(SIGTERM, die);
  pqsignal(SIGHUP, SignalHandlerForConfigReload);
  BackgroundWorkerUnblockSignals();
  pg::boundary([&] { relocate::run_jobs(DatumGetObjectId(database)); });
}

}  // namespace colocate::entry
