// The arguments of an SQL-callable function that is not strict.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::entry {

struct Arguments {
  FunctionCallInfo fcinfo;

  bool given(int position) const { return position < PG_NARGS() && !PG_ARGISNULL(position); }

  Datum required(int position, const char* name) const {
    if (!given(position)) {
      ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("%s must not be null", name));
    }
    return PG_GETARG_DATUM(position);
  }

  Oid table() const { return DatumGetObjectId(required(0, "table_name")); }

  const char* string(int position, const char* otherwise = nullptr) const {
    return given(position) ? TextDatumGetCString(PG_GETARG_DATUM(position)) : otherwise;
  }

  std::optional<int> integer(int position) const {
    return given(position) ? std::optional(PG_GETARG_INT32(position)) : std::nullopt;
  }

  std::optional<bool> flag(int position) const {
    return given(position) ? std::optional(PG_GETARG_BOOL(position)) : std::nullopt;
  }
};

}  // namespace colocate::entry
