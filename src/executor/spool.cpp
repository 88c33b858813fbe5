#include "colocate/executor/spool.hpp"

#include "colocate/executor/aggregates.hpp"
#include "colocate/executor/producer.hpp"
#include "colocate/pg/boundary.hpp"

namespace colocate::executor {
namespace {

struct Collector {
  Spool spool;
  MemoryContext memory;
  int64 handle;
  const Input* input;  // null if unknown
  uint64 bytes;
};

List* collectors = NIL;
int64 last_handle = 0;
const Input* collecting_for = nullptr;

// The spool ends with the aggregate's group, that is, when its plan is rescanned or ended.
Collector* start_collecting(FunctionCallInfo fcinfo, HeapTupleHeader row) {
  const EState* executor = reinterpret_cast<AggState*>(fcinfo->context)->ss.ps.state;
  MemoryContext memory = pg::new_context(executor->es_query_cxt, "colocate spool");
  auto* collector = pg::in_context(memory, [&] {
    const Spool spool{
        tuplestore_begin_heap(false, false, work_mem),
        lookup_rowtype_tupdesc_copy(HeapTupleHeaderGetTypeId(row), HeapTupleHeaderGetTypMod(row))};
    return pg::make<Collector>(spool, memory, ++last_handle, collecting_for);
  });
  pg::on_reset(memory, [collector] { collectors = list_delete_ptr(collectors, collector); });
  pg::in_context(TopMemoryContext, [&] { collectors = lappend(collectors, collector); });
  const ExprContextCallbackFunction end = [](Datum argument) {
    const auto* ending = reinterpret_cast<Collector*>(argument);
    tuplestore_end(ending->spool.rows);
    MemoryContextDelete(ending->memory);
  };
  AggRegisterCallback(fcinfo, end, PointerGetDatum(collector));
  return collector;
}

}  // namespace

const Spool& spool_of(Datum handle) {
  for (const auto* collector : pg::each<Collector>(collectors)) {
    if (collector->handle == DatumGetInt64(handle)) return collector->spool;
  }
  elog(ERROR, "the collected rows of an input are gone");
  pg_unreachable();
}

void collect_for(const Input& input, const std::function<void()>& work) {
  const Input* outer = std::exchange(collecting_for, &input);
  pg::with_cleanup(work, [&] { collecting_for = outer; });
}

Datum collect_row(FunctionCallInfo fcinfo) {
  if (PG_ARGISNULL(0)) planned_call(fcinfo);
  HeapTupleHeader row = PG_GETARG_HEAPTUPLEHEADER(1);
  auto* collector =
      PG_ARGISNULL(0) ? start_collecting(fcinfo, row) : reinterpret_cast<Collector*>(PG_GETARG_POINTER(0));
  HeapTupleData tuple{.t_len = HeapTupleHeaderGetDatumLength(row), .t_data = row};
  tuplestore_puttuple(collector->spool.rows, &tuple);
  collector->bytes += tuple.t_len - MINIMAL_TUPLE_OFFSET;
  if (collector->input && collector->input->strategy != Strategy::route_rows) {
    check_intermediate_size(collector->bytes, collector->input->tables);
  }
  PG_RETURN_POINTER(collector);
}

Datum collect_result(FunctionCallInfo fcinfo) {
  planned_call(fcinfo);
  if (PG_ARGISNULL(0)) PG_RETURN_NULL();
  PG_RETURN_INT64(reinterpret_cast<Collector*>(PG_GETARG_POINTER(0))->handle);
}

}  // namespace colocate::executor
