// An aggregate's entry in pg_aggregate.
#pragma once

#include "colocate/pg/memory.hpp"
#include "colocate/pg/nodes.hpp"

extern "C" {
#include "parser/parse_agg.h"
}

namespace colocate::pg {

struct AggregateDefinition {
  // `argument_types` are a call's own, which settle a polymorphic state.
  AggregateDefinition(Oid aggregate, const List* argument_types) {
    HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(aggregate));
    if (tuple == nullptr) elog(ERROR, "cache lookup failed for aggregate %u", aggregate);
    row = *reinterpret_cast<Form_pg_aggregate>(GETSTRUCT(tuple));
    bool null = false;
    const Datum initial = SysCacheGetAttr(AGGFNOID, tuple, Anum_pg_aggregate_agginitval, &null);
    initial_state = null ? nullptr : TextDatumGetCString(initial);
    ReleaseSysCache(tuple);
    for (const Oid type : each<Oid>(argument_types)) types.push_back(type);
    state_type = resolve_aggregate_transtype(aggregate, row.aggtranstype, types.data(),
                                             static_cast<int>(types.size()));
  }

  FormData_pg_aggregate row;
  char* initial_state;  // as text; null if there is none
  Vector<Oid> types;    // of the arguments
  Oid state_type;
};

}  // namespace colocate::pg
