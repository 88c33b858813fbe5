#include "colocate/txn/injection.hpp"

#ifdef COLOCATE_INJECTION_POINTS

#include <csignal>

extern "C" {
#include "postmaster/postmaster.h"
}

namespace colocate::txn {
namespace {

char* injection = nullptr;

LOCKTAG hold_lock() {
  LOCKTAG lock;
  SET_LOCKTAG_ADVISORY(lock, MyDatabaseId, 0, 0, 3);  // pg_advisory_lock's last field is 1 or 2
  return lock;
}

void wait_for_test() {
  const LOCKTAG lock = hold_lock();
  LockAcquire(&lock, ShareLock, true, false);
  LockRelease(&lock, ShareLock, true);
}

bool hold_if_asked(char** value, void** /*extra*/, GucSource /*source*/) {
  const LOCKTAG lock = hold_lock();
  if (strcmp(*value, "hold") == 0) LockAcquire(&lock, ExclusiveLock, true, false);
  return true;
}

}  // namespace

void injection_point(const char* point) {
  if (*injection == '\0') return;
  const auto asks_for = [&](const char* action) {
    return strcmp(injection, psprintf("%s %d %s", point, PostPortNumber, action)) == 0;
  };
  if (asks_for("error")) elog(ERROR, "injected error at %s", point);
  if (asks_for("exit")) elog(FATAL, "injected exit at %s", point);
  if (asks_for("crash")) raise(SIGKILL);
  if (asks_for("wait")) wait_for_test();
}

void install_injection_points() {
  DefineCustomStringVariable("colocate.inject", "A fault to inject, for tests.", nullptr, &injection, "",
                             PGC_SUSET, GUC_NOT_IN_SAMPLE, hold_if_asked, nullptr, nullptr);
}

}  // namespace colocate::txn

#endif
