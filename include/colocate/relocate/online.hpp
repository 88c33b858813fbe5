// The stages of a relocation that runs as a job, while statements go on. Each starts and commits its own
// transactions, and leaves the job's record at the next stage.
#pragma once

#include "colocate/pg/boundary.hpp"
#include "colocate/relocate/job.hpp"

namespace colocate::relocate {

// Turns the filter on, copies, catches up and switches.
void copy_and_switch(const Job& job);

// Raises data_corrupted unless the rows left at the old owners are those that the new ones had at the switch.
void verify_switch(const Job& job);

// Deletes the rows that were left behind, or, before the switch, the copies. Then turns the filter off.
void clean_up(const Job& job);

// Runs `work` in a transaction, with the caller's memory context current. That context must not be a
// transaction's.
template <class Work>
void in_transaction(Work&& work) {
  MemoryContext context = CurrentMemoryContext;
  SetCurrentStatementStartTimestamp();
  StartTransactionCommand();
  MemoryContextSwitchTo(context);
  work();
  CommitTransactionCommand();
  MemoryContextSwitchTo(context);
}

// Likewise for work that leaves nothing in memory.
template <class Work>
void in_scratch_transaction(Work&& work) {
  in_transaction([&] { pg::in_context(TopTransactionContext, work); });
}

}  // namespace colocate::relocate
