#include "colocate/pg/cached_query.hpp"

#include "colocate/pg/memory.hpp"
#include "colocate/pg/nodes.hpp"

namespace colocate::pg {

CachedQuery* CachedQuery::create(MemoryContext owner, const Query* query, const char* source_text,
                                 int cursor_options) {
  auto* self = in_context(owner, [] { return make<CachedQuery>(); });
  Query* tree = copy(query);
  AcquireRewriteLocks(tree, true, false);

  // After an invalidation the plan cache analyses its raw statement again. Ours is an empty SELECT, and the
  // parser's set-up callback tells us that it happened.
  auto* empty_select = make_node<RawStmt>();
  empty_select->stmt = as_node(make_node<SelectStmt>());
  const ParserSetupHook note_stale = [](ParseState*, void* cached) {
    static_cast<CachedQuery*>(cached)->stale_ = true;
  };
  CachedPlanSource* source = CreateCachedPlan(empty_select, source_text, CMDTAG_SELECT);
  CompleteCachedPlan(source, list_of(tree), nullptr, nullptr, 0, note_stale, self, cursor_options, false);
  SaveCachedPlan(source);
  self->source_ = source;
  on_reset(owner, [source] { DropCachedPlan(source); });
  return self;
}

PlannedStmt* CachedQuery::plan(ParamListInfo parameters, MemoryContext user) {
  if (stale_) return nullptr;
  // The parameters may have been literals. Where planning is a small part of the work, let it see them.
  constexpr double kLongRunningCost = 2000;
  constexpr double kCostPerRelation = 50;
  const double worthwhile = kLongRunningCost + kCostPerRelation * relations_;
  if (source_->total_custom_cost > worthwhile * static_cast<double>(source_->num_custom_plans)) {
    source_->cursor_options |= CURSOR_OPT_CUSTOM_PLAN;
  }
  CachedPlan* cached = GetCachedPlan(source_, parameters, nullptr, nullptr);
  on_reset(user, [cached] { ReleaseCachedPlan(cached, nullptr); });
  if (stale_) return nullptr;
  auto* plan = nth<PlannedStmt>(cached->stmt_list, 0);
  relations_ = list_length(plan->rtable);
  return plan;
}

}  // namespace colocate::pg
