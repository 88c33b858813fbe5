// Work that can be undone without ending the transaction.
#pragma once

#include "colocate/pg/boundary.hpp"

namespace colocate::pg {

// Runs `work` in a subtransaction, with the caller's memory context current. The subtransaction is kept if
// `work` returns true, and otherwise rolled back, with its locks. An error rolls it back too, and is raised
// again unless `tolerate(error code)`. Returns whether it was kept.
template <class Work, class Tolerate>
bool in_subtransaction(Work&& work, Tolerate&& tolerate, ErrorData** tolerated = nullptr) {
  MemoryContext context = CurrentMemoryContext;
  ResourceOwner owner = CurrentResourceOwner;
  volatile bool kept = false;
  ErrorData* volatile error = nullptr;
  BeginInternalSubTransaction(nullptr);
  MemoryContextSwitchTo(context);
  PG_TRY();
  { kept = boundary(work); }
  PG_CATCH();
  {
    MemoryContextSwitchTo(context);
    error = CopyErrorData();
    FlushErrorState();
  }
  PG_END_TRY();
  if (kept) {
    ReleaseCurrentSubTransaction();
  } else {
    RollbackAndReleaseCurrentSubTransaction();
  }
  MemoryContextSwitchTo(context);
  CurrentResourceOwner = owner;
  if (error && !tolerate(error->sqlerrcode)) ReThrowError(error);
  if (tolerated) *tolerated = error;
  return kept;
}

// Runs `work` in a subtransaction. Returns its error, once that is rolled back, or null.
template <class Work>
ErrorData* attempt(Work&& work) {
  ErrorData* error = nullptr;
  const auto keep = [&] {
    work();
    return true;
  };
  in_subtransaction(
      keep, [](int /*code*/) { return true; }, &error);
  return error;
}

// Runs `work` for what it leaves in memory, and undoes all else.
template <class Work>
void without_effects(Work&& work) {
  in_subtransaction(
      [&] {
        work();
        return false;
      },
      [](int /*code*/) { return false; });
}

}  // namespace colocate::pg
