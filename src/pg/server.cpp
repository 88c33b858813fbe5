#include "colocate/pg/server.hpp"

extern "C" {
#include "access/twophase.h"
#include "libpq/libpq.h"
#include "port/pg_bswap.h"
}

namespace colocate::pg {

std::span<config_generic* const> all_settings() {
#if PG_VERSION_NUM >= 160000
  int count;
  config_generic** settings = get_guc_variables(&count);
  return {settings, static_cast<size_t>(count)};
#else
  return {get_guc_variables(), static_cast<size_t>(GetNumConfigOptions())};
#endif
}

WaitEventSet* new_wait_set(int sockets) {
#if PG_VERSION_NUM >= 170000
  WaitEventSet* set = CreateWaitEventSet(nullptr, sockets + 2);
#else
  WaitEventSet* set = CreateWaitEventSet(TopMemoryContext, sockets + 2);
#endif
  AddWaitEventToSet(set, WL_LATCH_SET, PGINVALID_SOCKET, MyLatch, nullptr);
  AddWaitEventToSet(set, WL_EXIT_ON_PM_DEATH, PGINVALID_SOCKET, nullptr, nullptr);
  return set;
}

std::string_view cancel_key() {
#if PG_VERSION_NUM >= 180000
  return {reinterpret_cast<const char*>(MyCancelKey), static_cast<size_t>(MyCancelKeyLength)};
#else
  static uint32 key;
  key = pg_hton32(static_cast<uint32>(MyCancelKey));
  return {reinterpret_cast<const char*>(&key), sizeof(key)};
#endif
}

bool sync_comes_next() {
#if PG_VERSION_NUM >= 170000
  if (pq_buffer_remaining_data() <= 0) return false;
#else
  if (!pq_buffer_has_data()) return false;
#endif
  pq_startmsgread();
  const int type = pq_peekbyte();
  pq_endmsgread();
  return type == 'S';
}

bool runs_as(TransactionId xid, VirtualTransactionId id) {
  const std::span<const PGPROC> all(ProcGlobal->allProcs, ProcGlobal->allProcCount + max_prepared_xacts);
  return std::any_of(all.begin(), all.end(), [&](const PGPROC& process) {
    VirtualTransactionId own;
    GET_VXID_FROM_PGPROC(own, process);
    return process.xid == xid && VirtualTransactionIdEquals(own, id);
  });
}

void set_start_times(TimestampTz transaction, TimestampTz statement) {
  // The only setter asserts that it runs in a parallel worker.
  const int worker = std::exchange(ParallelWorkerNumber, 0);
  SetParallelStartTimestamps(transaction, statement);
  ParallelWorkerNumber = worker;
}

List* table_and_descendants(Oid oid, LOCKMODE lock) {
  return get_rel_relkind(oid) == '\0' ? NIL : find_all_inheritors(oid, lock, nullptr);
}

void nap(long milliseconds) {
  WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, milliseconds, PG_WAIT_EXTENSION);
  ResetLatch(MyLatch);
  CHECK_FOR_INTERRUPTS();
}

int64 steady_clock() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return int64{now.tv_sec} * 1000000 + now.tv_nsec / 1000;
}

}  // namespace colocate::pg
