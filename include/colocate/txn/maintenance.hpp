// Background work for a database: recovery, deadlocks, and the tasks that others register.
//
// One launcher per server watches shared memory, and starts a worker for a database only while it has
// something to do: once when the server starts, when a commit stays in doubt or a lock wait is long, and on
// request. So an idle database has no connection that blocks DROP DATABASE, and holds no worker slot.
#pragma once

#include "colocate/remote/report.hpp"

namespace colocate::txn {

enum class Urgency { now, eventually };

// Asks for a pass over this database. Raises no error.
void request_maintenance(Urgency urgency = Urgency::now);

// Has each pass call `task` in a transaction. It returns true to have another pass in a second or so.
void on_maintenance(bool (*task)());

void log_failed_attempt(const ErrorData& error);

// In the worker: runs `work` in a transaction of its own, with the caller's memory context current. After an
// error it logs, rolls back and returns false.
template <class Work>
bool attempt(Work&& work) {
  MemoryContext context = CurrentMemoryContext;
  const ErrorData* error = remote::catch_error([&] {
    SetCurrentStatementStartTimestamp();
    StartTransactionCommand();
    PushActiveSnapshot(GetTransactionSnapshot());
    MemoryContextSwitchTo(context);
    work();
    PopActiveSnapshot();
    CommitTransactionCommand();
  });
  if (error != nullptr) AbortOutOfAnyTransaction();
  MemoryContextSwitchTo(context);
  if (error != nullptr) log_failed_attempt(*error);
  return error == nullptr;
}

void install_maintenance();

}  // namespace colocate::txn
