#include "colocate/remote/directory.hpp"

#include "colocate/pg/shared_memory.hpp"

namespace colocate::remote {
namespace {

struct Directory {
  static size_t capacity() { return static_cast<size_t>(MaxBackends); }
};

pg::Shared<Directory, Listing> directory("colocate directory");

}  // namespace

void list_backend(SessionId session) {
  Listing& own = listing_of(MyProc);
  if (own.pid == MyProcPid) return;
  own = {0, MyDatabaseId, session, DeadlockTimeout};
  pg_write_barrier();
  own.pid = MyProcPid;
  before_shmem_exit([](int, Datum) { listing_of(MyProc).pid = 0; }, 0);
}

Listing& listing_of(const PGPROC* process) {
  return listings()[static_cast<size_t>(process - ProcGlobal->allProcs)];
}

std::span<Listing> listings() { return directory.items(); }

void explain_deadlock(ErrorData* error) {
  if (error->sqlerrcode != ERRCODE_T_R_DEADLOCK_DETECTED || MyProc == nullptr ||
      MyProc - ProcGlobal->allProcs >= MaxBackends) {
    return;
  }
  char* cycle = listing_of(MyProc).deadlock;
  if (*cycle == '\0') return;
  error->detail = pstrdup(cycle);
  error->detail_log = nullptr;
  error->hint = pstrdup("Run the transaction again. Taking locks in the same order everywhere avoids this.");
  *cycle = '\0';
}

}  // namespace colocate::remote
