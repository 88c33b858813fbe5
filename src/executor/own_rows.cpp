#include "colocate/executor/own_rows.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/pg/nodes.hpp"

namespace colocate::executor {
namespace {

// PostgreSQL validates a foreign key with a join of the two tables, which it calls "fk" and "pk".
std::optional<catalog::TableKind> kind_of_alias(const Query* query, std::string_view alias) {
  for (const RangeTblEntry* entry : pg::each<RangeTblEntry>(query->rtable)) {
    if (entry->rtekind == RTE_RELATION && entry->alias && entry->alias->aliasname == alias) {
      return catalog::table(entry->relid).kind;
    }
  }
  return std::nullopt;
}

}  // namespace

bool own_rows_only(const Query* query) {
  if (own_rows_scope == OwnRows::nothing) return false;
  if (own_rows_scope == OwnRows::everything) return true;
  const auto from = kind_of_alias(query, "fk");
  const auto to = kind_of_alias(query, "pk");
  if (!from || !to) return false;
  if (own_rows_scope == OwnRows::detachment) return true;
  using enum catalog::TableKind;
  if (catalog::this_node() == kHomeNode) return from != home || to != distributed;
  return from != reference || to != home;
}

}  // namespace colocate::executor
