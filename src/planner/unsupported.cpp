#include "colocate/planner/unsupported.hpp"

#include "colocate/pg/boundary.hpp"
#include "colocate/planner/placement.hpp"
#include "colocate/planner/refusal.hpp"

namespace colocate::planner {
namespace {

bool is_row_address(const void* node) {
  const auto* var = pg::try_cast<Var>(node);
  return var != nullptr && var->varattno == SelfItemPointerAttributeNumber;
}

}  // namespace

void refuse_row_addresses(Query* query) {
  if (!pg::any_of<Var>(query, is_row_address)) return;
  List* allowed = NIL;
  const bool grouped = query->groupClause != NIL || query->distinctClause != NIL;
  for (auto* column : pg::each<TargetEntry>(grouped ? NIL : pg::outputs_of(query))) {
    allowed = lappend(allowed, column->expr);
  }
  pg::for_each<OpExpr>(joins_across_nodes(query) ? nullptr : query, [&](const OpExpr* comparison) {
    if (is_row_address(linitial(comparison->args)) && is_row_address(llast(comparison->args))) {
      allowed = list_concat(allowed, comparison->args);
    }
  });
  // WHERE CURRENT OF compares the key as well.
  pg::for_each<ScalarArrayOpExpr>(query, [&](const ScalarArrayOpExpr* comparison) {
    const auto* versions = pg::try_cast<FuncExpr>(llast(comparison->args));
    if (versions != nullptr && versions->funcid == pg::extension_function("row_versions"))
      allowed = list_concat(allowed, comparison->args);
  });
  pg::for_each<Query>(query, [&](const Query* level) {
    pg::for_each<Var>(level, [&](const Var* var, int depth) {
      if (static_cast<int>(var->varlevelsup) != depth || !is_row_address(var) ||
          list_member_ptr(allowed, var) || placement_of(level, var->varno).key.empty()) {
        return;
      }
      ereport(
          ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("ctid does not identify a row of distributed table \"%s\"",
                 get_rel_name(pg::entry_at(level, var->varno)->relid)),
          errdetail("Rows on different nodes can have the same ctid."),
          errhint("Use the primary key, or restrict the statement to one value of the distribution key."));
    });
  });
}

void refuse_correlated_sample() {
  ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("TABLESAMPLE cannot depend on the rows of a distributed table that is being written"),
          errhint("Give TABLESAMPLE a constant or a parameter."));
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
