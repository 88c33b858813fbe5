// The background worker that runs a database's active job.
#pragma once

#include "colocate/relocate/job.hpp"

namespace colocate::relocate {

// Starts the worker, which first waits for the transaction `submitter`. Returns false if the server has no
// worker to spare.
bool launch_runner(TransactionId submitter = InvalidTransactionId);

// Cancels the job of the worker that this backend launched last. Raises no error.
void interrupt_runner();

// Starts the worker if a job is waiting for one, as after a crash. Returns whether a job is running.
bool resume_job();

// Waits for the worker's lock, so that lock_timeout and the deadlock detector apply, or else for a moment.
// Raises the job's error if it is halted.
void await_runner();

// The worker's body.
void run_jobs(Oid database);

// Waits until the job has ended. Raises its error if it is halted.
void await_job_end(int64 id);

// Likewise, and raises its error unless it finished.
void wait_for_job(int64 id);

// The job undoes a step that has not switched, and cleans up after one that has.
void cancel_job(int64 id);

// Lets a job that verification has halted delete the old rows after all.
void finish_halted_job(const Job& job);

}  // namespace colocate::relocate
