// Entry points from PostgreSQL into C++. No exception may cross a C frame.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::pg {

// Runs `work`, turning a C++ exception into a PostgreSQL error once the catch block is left.
template <class Work>
auto boundary(Work&& work) {
  char message[256];
  int code = ERRCODE_INTERNAL_ERROR;
  try {
    return work();
  } catch (const std::bad_alloc&) {
    code = ERRCODE_OUT_OF_MEMORY;
    strlcpy(message, "out of memory", sizeof(message));
  } catch (const std::exception& exception) {
    strlcpy(message, exception.what(), sizeof(message));
  }
  ereport(ERROR, errcode(code), errmsg("%s", message));
  pg_unreachable();
}

// Runs `work`, then `cleanup`, also when `work` raises an error.
template <class Work, class Cleanup>
void with_cleanup(Work&& work, Cleanup&& cleanup) {
  PG_TRY();
  { boundary(work); }
  PG_FINALLY();
  { cleanup(); }
  PG_END_TRY();
}

// The function or aggregate of this name in the schema colocate. The name must not be overloaded.
Oid extension_function(const char* name);

}  // namespace colocate::pg

// Defines the SQL-callable function colocate_<name>; the body follows and sees `fcinfo`.
#define COLOCATE_FUNCTION(name)                                         \
  static Datum name##_body(FunctionCallInfo fcinfo);                    \
  extern "C" {                                                          \
  PG_FUNCTION_INFO_V1(colocate_##name);                                 \
  PGDLLEXPORT Datum colocate_##name(PG_FUNCTION_ARGS) {                 \
    return colocate::pg::boundary([&] { return name##_body(fcinfo); }); \
  }                                                                     \
  }                                                                     \
  static Datum name##_body([[maybe_unused]] FunctionCallInfo fcinfo)
