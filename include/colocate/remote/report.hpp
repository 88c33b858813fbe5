// Errors and notices between nodes, in the fields of PostgreSQL's own ErrorResponse.
#pragma once

#include "colocate/pg/boundary.hpp"
#include "colocate/remote/message.hpp"

namespace colocate::remote {

// The fields of an error that is to be raised later or elsewhere.
std::string error_fields(int code, const char* message, const char* detail = nullptr,
                         const char* hint = nullptr);
std::string error_fields(const ErrorData& error);

// Raises the report here, with all its fields. Returns only if it is less than an error.
void raise_report(std::string_view fields);

// Runs `work` and returns its error, if any, in the current context. Nothing is rolled back: unless `work`
// holds no resource, the caller must abort a transaction or a subtransaction.
template <class Work>
ErrorData* catch_error(Work&& work) {
  MemoryContext context = CurrentMemoryContext;
  const uint32 held = InterruptHoldoffCount;
  ErrorData* volatile error = nullptr;
  PG_TRY();
  { pg::boundary(work); }
  PG_CATCH();
  {
    InterruptHoldoffCount = held;
    MemoryContextSwitchTo(context);
    error = CopyErrorData();
    FlushErrorState();
  }
  PG_END_TRY();
  return error;
}

// Runs `work` in a subtransaction, and returns its error after rolling that back.
template <class Work>
ErrorData* catch_in_subtransaction(Work&& work) {
  MemoryContext context = CurrentMemoryContext;
  ResourceOwner owner = CurrentResourceOwner;
  BeginInternalSubTransaction(nullptr);
  const int level = GetCurrentTransactionNestLevel();
  MemoryContextSwitchTo(context);
  ErrorData* error = catch_error([&] {
    work();
    ReleaseCurrentSubTransaction();
  });
  while (GetCurrentTransactionNestLevel() >= level) RollbackAndReleaseCurrentSubTransaction();
  MemoryContextSwitchTo(context);
  CurrentResourceOwner = owner;
  return error;
}

}  // namespace colocate::remote
