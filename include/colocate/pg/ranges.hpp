// Range values across versions.
#pragma once

#include "colocate/pg/postgres.hpp"

extern "C" {
#include "utils/multirangetypes.h"
#include "utils/rangetypes.h"
}

namespace colocate::pg {

inline RangeType* serialize_range(TypeCacheEntry* type, RangeBound* lower, RangeBound* upper, bool empty) {
#if PG_VERSION_NUM >= 160000
  return range_serialize(type, lower, upper, empty, nullptr);
#else
  return range_serialize(type, lower, upper, empty);
#endif
}

}  // namespace colocate::pg
