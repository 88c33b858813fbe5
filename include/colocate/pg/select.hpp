// Running a query as the current user, under the statement's snapshot.
#pragma once

#include "colocate/pg/memory.hpp"

namespace colocate::pg {

// Columns count from 0.
struct SelectedRow {
  HeapTuple tuple;
  TupleDesc columns;

  NullableDatum operator[](int column) const {
    NullableDatum result{};
    result.value = SPI_getbinval(tuple, columns, column + 1, &result.isnull);
    return result;
  }
  // Empty for NULL.
  const char* text(int column) const {
    const char* value = SPI_getvalue(tuple, columns, column + 1);
    return value ? value : "";
  }
  double number(int column) const { return strtod(text(column), nullptr); }
};

// The rows, in the current memory context; all of them if `limit` is 0.
inline Vector<SelectedRow> select(const char* sql, long limit = 0) {
  MemoryContext caller = CurrentMemoryContext;
  Vector<SelectedRow> rows;
  SPI_connect();
  if (SPI_execute(sql, true, limit) != SPI_OK_SELECT) elog(ERROR, "not a query: %s", sql);
  in_context(caller, [&] {
    TupleDesc columns = CreateTupleDescCopy(SPI_tuptable->tupdesc);
    for (HeapTuple tuple : std::span(SPI_tuptable->vals, SPI_processed)) {
      rows.push_back({heap_copytuple(tuple), columns});
    }
  });
  SPI_finish();
  return rows;
}

}  // namespace colocate::pg
