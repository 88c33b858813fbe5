#include "colocate/planner/placement.hpp"

namespace colocate::planner {
namespace {

const ImaginedTables* imagined_tables = nullptr;

// FOR KEY SHARE conflicts only with deletes and key changes, and those reach every copy.
bool needs_home_copy(const Query* query, int index) {
  if (index == query->resultRelation) return true;
  const RowMarkClause* mark = get_parse_rowmark(const_cast<Query*>(query), index);
  return mark != nullptr && mark->strength > LCS_FORKEYSHARE;
}

Placement on_home_node() {
  return {catalog::this_node() == kHomeNode ? Site::coordinator : Site::nodes, catalog::kHomeGroup, {}};
}

}  // namespace

Move* new_move(Site source, GroupId source_group) {
  Move* move = Move::create();
  move->source = source;
  move->source_group = source_group;
  move->strategy = executor::Strategy::broadcast;
  return move;
}

// A subquery entry has no functions, and copyObject copies the field whatever the kind.
Move* move_of(const RangeTblEntry* entry) {
  return entry->rtekind == RTE_SUBQUERY && entry->functions != NIL ? pg::nth<Move>(entry->functions, 0)
                                                                   : nullptr;
}

void set_move(RangeTblEntry* entry, Move* move) { entry->functions = move ? pg::list_of(move) : NIL; }

bool is_leaf(const RangeTblEntry* entry) {
  return entry->rtekind == RTE_RELATION || entry->rtekind == RTE_NAMEDTUPLESTORE ||
         entry->rtekind == RTE_CTE || move_of(entry) != nullptr;
}

Placement placement_of(const Query* query, int index) {
  const RangeTblEntry* entry = pg::entry_at(query, index);
  if (const Move* move = move_of(entry)) {
    if (!move->placed) return {Site::everywhere};
    return {Site::nodes, move->group, {move->key.data(), static_cast<size_t>(move->key_width)}};
  }
  if (entry->rtekind != RTE_RELATION) return {Site::coordinator};
  const catalog::Table& table = table_of(entry->relid);
  switch (table.kind) {
    case catalog::TableKind::distributed: return {Site::nodes, table.group->id, table.key};
    case catalog::TableKind::reference:
      return needs_home_copy(query, index) ? on_home_node() : Placement{Site::everywhere};
    case catalog::TableKind::home: return on_home_node();
    case catalog::TableKind::session: break;
  }
  return {Site::coordinator};
}

// Every statement on plain tables pays for this, so it walks expressions only where there are sublinks.
bool reaches_other_rows(const Query* query) {
  int index = 0;
  for (auto* entry : pg::each<RangeTblEntry>(query->rtable)) {
    ++index;
    if (entry->rtekind == RTE_RELATION && entry->relkind != RELKIND_COMPOSITE_TYPE &&
        placement_of(query, index).site == Site::nodes) {
      return true;
    }
    if (!query->hasSubLinks && entry->rtekind == RTE_SUBQUERY && reaches_other_rows(entry->subquery)) {
      return true;
    }
  }
  bool reaches = false;
  if (query->hasSubLinks) {
    pg::for_each_subquery(query, [&](const Query* inner) { reaches = reaches || reaches_other_rows(inner); });
    return reaches;
  }
  for (auto* cte : pg::each<CommonTableExpr>(query->cteList)) {
    reaches = reaches || reaches_other_rows(pg::node_cast<Query>(cte->ctequery));
  }
  return reaches;
}

const catalog::Table& table_of(Oid relid) {
  return imagined_tables ? (*imagined_tables)(relid) : catalog::table(relid);
}

void imagine_tables(const ImaginedTables* tables) { imagined_tables = tables; }

}  // namespace colocate::planner
