// Grouped queries across versions.
#pragma once

#include "colocate/pg/nodes.hpp"

namespace colocate::pg {

// From PostgreSQL 18, a query names its grouping expressions through a last range-table entry. This puts the
// expressions back in their places, in this query level alone, and drops the entry.
inline void remove_group_entry([[maybe_unused]] Query* query) {
#if PG_VERSION_NUM >= 180000
  if (!query->hasGroupRTE) return;
  query->targetList =
      reinterpret_cast<List*>(flatten_group_exprs(nullptr, query, as_node(query->targetList)));
  query->havingQual = flatten_group_exprs(nullptr, query, query->havingQual);
  if (nth<RangeTblEntry>(query->rtable, list_length(query->rtable) - 1)->rtekind == RTE_GROUP) {
    query->rtable = list_delete_last(query->rtable);
  }
  query->hasGroupRTE = false;
#endif
}

}  // namespace colocate::pg
