// Rows that the coordinator collects for an input. The aggregate colocate.collect fills a spool.
#pragma once

#include "colocate/executor/plan.hpp"

namespace colocate::executor {

struct Spool {
  Tuplestorestate* rows;
  TupleDesc columns;
};

// The spool of a handle that colocate.collect gave.
const Spool& spool_of(Datum handle);

// Runs `work`. Spools that it fills are held to the size limit of `input`.
void collect_for(const Input& input, const std::function<void()>& work);

// The transition and final functions of colocate.collect.
Datum collect_row(FunctionCallInfo fcinfo);
Datum collect_result(FunctionCallInfo fcinfo);

}  // namespace colocate::executor
