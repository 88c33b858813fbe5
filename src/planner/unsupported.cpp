#include "colocate/planner/unsupported.hpp"

#include "colocate/pg/boundary.hpp"
#include "colocate/planner/placement.hpp"

namespace colocate::planner {

void refuse_correlated_sample() {
  ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("TABLESAMPLE cannot depend on the rows of a distributed table that is being written"),
          errhint("Give TABLESAMPLE a constant or a parameter."));
  pg_unreachable();
}

void refuse_oid_cast() {
  ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("cannot convert between the name and the OID of an object on another node"),
          errdetail("An object has another OID on each node."),
          errhint("Cast the OID to a type such as regclass in a subquery, and compare or store that."));
  pg_unreachable();
}

void refuse_distributed_child(const RangeTblEntry* entry) {
  if (entry->rtekind != RTE_RELATION || !catalog::active() ||
      catalog::table(entry->relid).kind != catalog::TableKind::distributed) {
    return;
  }
  ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("cannot read distributed table \"%s\" through a parent that is not distributed",
                 get_rel_name(entry->relid)),
          errhint("Distribute the parent, or name the table itself."));
}

}  // namespace colocate::planner
