#include "colocate/planner/classify.hpp"

#include "colocate/pg/boundary.hpp"
#include "colocate/planner/normalize.hpp"
#include "colocate/planner/refusal.hpp"
#include "colocate/planner/restrictions.hpp"

namespace colocate::planner {
namespace {

Reach classify_normalised(Query* query) {
  const Restrictions restrictions(query);
  bool distributed = false;
  bool on_home = false;
  for (const Restrictions::Leaf& leaf : restrictions.leaves()) {
    if (leaf.entry()->rtekind != RTE_RELATION) continue;
    const catalog::TableKind kind = table_of(leaf.entry()->relid).kind;
    if (kind == catalog::TableKind::reference && leaf.index == leaf.level->query->resultRelation) {
      return Reach::all_nodes;
    }
    distributed = distributed || kind == catalog::TableKind::distributed;
    on_home = on_home || kind == catalog::TableKind::home;
  }
  if (!distributed) return Reach::one_node;
  const auto pins = restrictions.pins();
  if (pins && pins->single() && !on_home) return Reach::one_node;
  return on_home || joins_across_nodes(query) ? Reach::exchange : Reach::all_nodes;
}

}  // namespace

Reach classify(const Query* query, const ImaginedTables& tables) {
  Reach reach = Reach::one_node;
  imagine_tables(&tables);
  pg::with_cleanup([&] { reach = classify_normalised(normalize(query)); }, [] { imagine_tables(nullptr); });
  return reach;
}

}  // namespace colocate::planner
