#include "colocate/planner/table_oids.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/pg/memory.hpp"
#include "colocate/pg/query.hpp"
#include "colocate/planner/shippable.hpp"

namespace colocate::planner {
namespace {

bool is_table_oid(const Var* var) { return var->varattno == TableOidAttributeNumber; }

bool groups_by_number(const Query* level) {
  return pg::walk(get_sortgrouplist_exprs(level->groupClause, level->targetList), [](Node* node, int) {
    if (is_table_name(node)) return pg::Step::skip;
    const auto* var = pg::try_cast<Var>(node);
    return var != nullptr && is_table_oid(var) ? pg::Step::stop : pg::Step::descend;
  });
}

// What a query makes of the column that it groups by must stay an expression of that column.
bool comes_after_grouping(const Query* level, const Node* use) {
  const auto find_use = [use](Node* node, int depth) {
    if (depth == 0 && pg::is<Aggref>(node)) return pg::Step::skip;
    return node == use ? pg::Step::stop : pg::Step::descend;
  };
  return groups_by_number(level) &&
         pg::walk(pg::list_of(pg::as_node(level->targetList), level->havingQual), find_use);
}

// The uses of tableoid that need the coordinator's number, with their tables.
pg::HashMap<const Node*, Oid> numbered_tables(const Query* query) {
  pg::HashMap<const Node*, Oid> tables;
  if (!pg::any_of<Var>(query, is_table_oid)) return tables;
  List* harmless = node_local_oids(query);
  pg::for_each<Query>(query, [&](const Query* level) {
    pg::walk(level, [&](Node* node, int depth) {
      if ((is_table_name(node) || list_member_ptr(harmless, node)) && !comes_after_grouping(level, node))
        return pg::Step::skip;
      const auto* var = pg::try_cast<Var>(node);
      if (var != nullptr && is_table_oid(var) && static_cast<int>(var->varlevelsup) == depth) {
        const Oid table = pg::entry_at(level, var->varno)->relid;
        if (catalog::table(table).kind != catalog::TableKind::session) tables.emplace(node, table);
      }
      return pg::Step::descend;
    });
  });
  return tables;
}

Expr* array_of(List* tables, Oid type) {
  pg::Vector<Datum> values;
  for (const Oid table : pg::each<Oid>(tables)) values.push_back(ObjectIdGetDatum(table));
  ArrayType* array =
      construct_array(values.data(), list_length(tables), type, sizeof(Oid), true, TYPALIGN_INT);
  return pg::as_expr(
      makeConst(get_array_type(type), -1, InvalidOid, -1, PointerGetDatum(array), false, false));
}

// (OIDs of the table and its descendants)[array_position(their names, tableoid::regclass)]
Node* looked_up(const Var* column, Oid table) {
  List* tables = find_all_inheritors(table, AccessShareLock, nullptr);
  Expr* name = pg::as_expr(
      makeRelabelType(pg::as_expr(pg::copy(column)), REGCLASSOID, -1, InvalidOid, COERCE_EXPLICIT_CAST));
  auto* element = pg::make_node<SubscriptingRef>();
  element->refcontainertype = OIDARRAYOID;
  element->refelemtype = element->refrestype = OIDOID;
  element->reftypmod = -1;
  element->refexpr = array_of(tables, OIDOID);
  element->refupperindexpr = pg::list_of(makeFuncExpr(
      F_ARRAY_POSITION_ANYCOMPATIBLEARRAY_ANYCOMPATIBLE, INT4OID,
      pg::list_of(array_of(tables, REGCLASSOID), name), InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL));
  return pg::as_node(element);
}

}  // namespace

Query* with_coordinator_oids(Query* query) {
  const auto tables = numbered_tables(query);
  if (tables.empty()) return query;
  return pg::mutate(query, [&](Node* node, int) -> Node* {
    const auto found = tables.find(node);
    return found == tables.end() ? nullptr : looked_up(pg::node_cast<Var>(node), found->second);
  });
}

List* tables_behind_oids(const Query* query) {
  List* all = NIL;
  for (const auto& [use, table] : numbered_tables(query)) {
    all = list_concat(all, find_all_inheritors(table, AccessShareLock, nullptr));
  }
  return all;
}

}  // namespace colocate::planner
