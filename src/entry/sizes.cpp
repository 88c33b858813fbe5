// The size functions for whole tables.
#include "colocate/executor/sizes.hpp"

#include "colocate/pg/boundary.hpp"
#include "colocate/pg/result_set.hpp"
#include "colocate/pg/scan.hpp"

namespace {

Datum whole_size(FunctionCallInfo fcinfo, Oid function, const char* fork = nullptr) {
  const auto parts = colocate::executor::bytes_by_node(function, std::array{PG_GETARG_OID(0)}, fork);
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

COLOCATE_FUNCTION(relation_sizes) {
  using namespace colocate;
  ArrayType* given = PG_GETARG_ARRAYTYPE_P(0);
  pg::ResultSet result(fcinfo);
  if (array_contains_nulls(given)) PG_RETURN_VOID();
  const auto relations =
      pg::map_to_span(pg::elements_of(PointerGetDatum(given)), [](Datum id) { return DatumGetObjectId(id); });
  for (const auto& part : executor::bytes_by_node(F_PG_TOTAL_RELATION_SIZE, relations, nullptr)) {
    result.add({pg::not_null(ObjectIdGetDatum(part.relation)), pg::not_null(Int32GetDatum(part.node)),
                pg::not_null(Int64GetDatum(part.bytes))});
  }
  PG_RETURN_VOID();
}
