#include "colocate/pg/boundary.hpp"

extern "C" {
#include "utils/catcache.h"
}

namespace colocate::pg {

Oid extension_function(const char* name) {
  const Oid schema = get_namespace_oid("colocate", false);
  CatCList* candidates = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
  Oid found = InvalidOid;
  for (int i = 0; i < candidates->n_members; ++i) {
    const auto* function = reinterpret_cast<Form_pg_proc>(GETSTRUCT(&candidates->members[i]->tuple));
    if (function->pronamespace == schema) found = function->oid;
  }
  ReleaseSysCacheList(candidates);
  if (found == InvalidOid) elog(ERROR, "function colocate.%s is missing", name);
  return found;
}

}  // namespace colocate::pg
