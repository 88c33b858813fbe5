// The size functions for whole tables.
#include "colocate/executor/sizes.hpp"

#include "colocate/pg/boundary.hpp"

namespace {

Datum whole_size(FunctionCallInfo fcinfo, Oid function, const char* fork = nullptr) {
  const auto parts = colocate::executor::bytes_by_node(function, PG_GETARG_OID(0), fork);
  if (parts.empty()) PG_RETURN_NULL();
  int64 bytes = 0;
  for (const auto& part : parts) bytes += part.bytes;
  PG_RETURN_INT64(bytes);
}

}  // namespace

COLOCATE_FUNCTION(main_fork_size) { return whole_size(fcinfo, F_PG_RELATION_SIZE_REGCLASS_TEXT, "main"); }

COLOCATE_FUNCTION(fork_size) {
  return whole_size(fcinfo, F_PG_RELATION_SIZE_REGCLASS_TEXT, text_to_cstring(PG_GETARG_TEXT_PP(1)));
}

COLOCATE_FUNCTION(table_size) { return whole_size(fcinfo, F_PG_TABLE_SIZE); }

COLOCATE_FUNCTION(indexes_size) { return whole_size(fcinfo, F_PG_INDEXES_SIZE); }

COLOCATE_FUNCTION(total_relation_size) { return whole_size(fcinfo, F_PG_TOTAL_RELATION_SIZE); }

COLOCATE_FUNCTION(node_sizes) {
  auto* result = reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo);
  InitMaterializedSRF(fcinfo, 0);
  for (const auto& part :
       colocate::executor::bytes_by_node(F_PG_TOTAL_RELATION_SIZE, PG_GETARG_OID(0), nullptr)) {
    std::array<Datum, 2> values{Int32GetDatum(part.node), Int64GetDatum(part.bytes)};
    std::array<bool, 2> nulls{};
    tuplestore_putvalues(result->setResult, result->setDesc, values.data(), nulls.data());
  }
  PG_RETURN_VOID();
}
