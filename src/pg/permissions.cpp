#include "colocate/pg/permissions.hpp"

#include "colocate/pg/query.hpp"

namespace colocate::pg {
namespace {

// PostgreSQL neither plans nor checks a WITH query that nothing reads.
bool is_unused(const Query* level, const Query* subquery) {
  for (const auto* with : each<CommonTableExpr>(level->cteList)) {
    if (with->ctequery == as_node(subquery))
      return with->cterefcount == 0 && subquery->commandType == CMD_SELECT;
  }
  return false;
}

}  // namespace

void stand_for(PlannedStmt* plan, const Query* query) {
  plan->commandType = query->commandType;
  plan->queryId = query->queryId;
  plan->hasReturning = query->returningList != NIL;
  plan->hasModifyingCTE = query->hasModifyingCTE;
  plan->canSetTag = query->canSetTag;
  plan->stmt_location = query->stmt_location;
  plan->stmt_len = query->stmt_len;

  const auto add_level = [&](const Query* level) {
    for (auto* entry : each<RangeTblEntry>(level->rtable)) {
      if (entry->relid == InvalidOid || entry->rtekind == RTE_NAMEDTUPLESTORE) continue;
      RangeTblEntry* flat = shallow_copy(entry);
      flat->subquery = nullptr;
      flat->functions = NIL;
      flat->tablesample = nullptr;
      flat->securityQuals = NIL;
#if PG_VERSION_NUM >= 160000
      if (entry->perminfoindex != 0) {
        plan->permInfos = lappend(plan->permInfos, getRTEPermissionInfo(level->rteperminfos, entry));
        flat->perminfoindex = list_length(plan->permInfos);
      }
#endif
      plan->rtable = lappend(plan->rtable, flat);
      plan->relationOids = lappend_oid(plan->relationOids, entry->relid);
    }
  };
  const auto add_all = [&](const auto& self, const Query* level) -> void {
    add_level(level);
    if (!has_subqueries(level)) return;
    for_each_subquery(level, [&](const Query* subquery) {
      if (!is_unused(level, subquery)) self(self, subquery);
    });
  };
  add_all(add_all, query);
}

void remove_view_entries(Query* query) {
  for_each<RangeTblEntry>(query, [](RangeTblEntry* entry) {
    if (entry->relkind != RELKIND_VIEW) return;
    if (entry->rtekind == RTE_RELATION) {
      *entry = *unused_entry();
    } else {
      const bool barrier = entry->security_barrier;
      become_subquery(entry, entry->subquery);
      entry->security_barrier = barrier;
    }
  });
}

void keep_used_permissions([[maybe_unused]] Query* query) {
#if PG_VERSION_NUM >= 160000
  List* all = std::exchange(query->rteperminfos, NIL);
  for (auto* entry : each<RangeTblEntry>(query->rtable)) {
    if (entry->perminfoindex == 0) continue;
    query->rteperminfos = lappend(query->rteperminfos, getRTEPermissionInfo(all, entry));
    entry->perminfoindex = list_length(query->rteperminfos);
  }
#endif
}

}  // namespace colocate::pg
