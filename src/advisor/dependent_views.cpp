#include "colocate/advisor/dependent_views.hpp"

#include "colocate/advisor/schema_reader.hpp"
#include "colocate/advisor/view_joins.hpp"
#include "colocate/catalog/cache.hpp"
#include "colocate/pg/names.hpp"
#include "colocate/pg/walk.hpp"
#include "colocate/remote/sql.hpp"

extern "C" {
#include "parser/parse_clause.h"
#include "utils/ruleutils.h"
}

namespace colocate::advisor {
namespace {

// For each view on the tables: its OID, the text before and after its query, and whether it depends on one of
// their primary keys. A materialized view cannot be replaced, so it is made again with its owner, privileges,
// indexes and comment, unless other views would be lost.
constexpr char kViewsOnKeys[] = R"(
WITH used AS (
  SELECT r.ev_class AS view, d.refclassid, d.refobjid
  FROM pg_rewrite r JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid
  WHERE r.ev_class <> d.refobjid)
SELECT v.oid,
       CASE v.relkind WHEN 'v' THEN format('CREATE OR REPLACE VIEW %s', v.oid::regclass)
            ELSE format(E'DROP MATERIALIZED VIEW %1$s;\nCREATE MATERIALIZED VIEW %1$s', v.oid::regclass) END
       || (SELECT format(' (%s)', string_agg(quote_ident(attname), ', ' ORDER BY attnum))
           FROM pg_attribute WHERE attrelid = v.oid AND attnum > 0)
       || coalesce(' WITH (' || array_to_string(v.reloptions, ', ') || ')', ''),
       CASE v.relkind WHEN 'v' THEN ';' ELSE concat_ws(E';\n',
         CASE WHEN v.relispopulated THEN '' ELSE ' WITH NO DATA' END,
         (SELECT string_agg(pg_get_indexdef(indexrelid), E';\n') FROM pg_index WHERE indrelid = v.oid),
         (SELECT string_agg(format('GRANT %s ON %s TO %s%s', privilege_type, v.oid::regclass,
                                   coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'),
                                   CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END), E';\n')
          FROM aclexplode(v.relacl) WHERE grantee <> v.relowner),
         format('COMMENT ON MATERIALIZED VIEW %s IS ', v.oid::regclass)
           || quote_literal(obj_description(v.oid, 'pg_class')),
         format('ALTER MATERIALIZED VIEW %s OWNER TO %s;', v.oid::regclass, v.relowner::regrole)) END,
       v.oid IN (SELECT view FROM used JOIN pg_constraint k ON refclassid = 'pg_constraint'::regclass AND refobjid = k.oid
                 WHERE k.conrelid = ANY ($1::oid[]))
FROM pg_class v
WHERE v.oid IN (SELECT view FROM used WHERE refclassid = 'pg_class'::regclass AND refobjid = ANY ($1::oid[]))
  AND v.relpersistence <> 't'
  AND (v.relkind = 'v' OR v.relkind = 'm' AND v.oid NOT IN (SELECT refobjid FROM used WHERE refclassid = 'pg_class'::regclass))
ORDER BY v.relkind DESC, v.oid)";

Node* convert_by_text(Node* value, Oid type) {
  auto* cast = pg::make_node<CoerceViaIO>();
  cast->arg = pg::as_expr(value);
  cast->resulttype = type;
  cast->resultcollid = get_typcollation(type);
  cast->coerceformat = COERCE_EXPLICIT_CAST;
  cast->location = -1;
  return pg::as_node(cast);
}

bool is_groupable(Oid type) { return OidIsValid(lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr); }

void group_by(Query* query, Node* expression) {
  for (Node* grouped : pg::each<Node>(get_sortgrouplist_exprs(query->groupClause, query->targetList))) {
    if (equal(grouped, expression)) return;
  }
  const auto position = static_cast<AttrNumber>(list_length(query->targetList) + 1);
  TargetEntry* entry = makeTargetEntry(pg::as_expr(expression), position, nullptr, true);
  query->targetList = lappend(query->targetList, entry);
  auto* clause = pg::make_node<SortGroupClause>();
  clause->tleSortGroupRef = assignSortGroupRef(entry, query->targetList);
  get_sort_group_operators(exprType(expression), false, true, false, &clause->sortop, &clause->eqop, nullptr,
                           &clause->hashable);
  query->groupClause = lappend(query->groupClause, clause);
  if (query->groupingSets != NIL) {
    List* columns = lappend_int(NIL, static_cast<int>(clause->tleSortGroupRef));
    query->groupingSets = lappend(query->groupingSets, makeGroupingSet(GROUPING_SET_SIMPLE, columns, -1));
  }
}

// Groups by each column that is used outside the aggregates and the grouped expressions. A type without
// equality, such as json, is grouped by its text.
void group_by_used_columns(Query* query) {
  const List* grouped = get_sortgrouplist_exprs(query->groupClause, query->targetList);
  List* used = NIL;
  const auto note = [&](Node* node, int depth) -> Node* {
    if (depth == 0 && list_member(grouped, node)) return node;
    const auto* aggregate = pg::try_cast<Aggref>(node);
    if (aggregate && static_cast<int>(aggregate->agglevelsup) == depth) return node;
    const auto* column = pg::try_cast<Var>(node);
    if (!column || static_cast<int>(column->varlevelsup) != depth) return nullptr;
    Var* own = pg::copy(column);
    own->varlevelsup = 0;
    const bool groupable = is_groupable(column->vartype);
    used = lappend(used, groupable ? pg::as_node(own) : convert_by_text(pg::as_node(own), TEXTOID));
    return groupable ? node : convert_by_text(convert_by_text(node, TEXTOID), column->vartype);
  };
  query->targetList = pg::mutate(query->targetList, note);
  query->havingQual = pg::mutate(query->havingQual, note);
  for (Node* expression : pg::each<Node>(used)) group_by(query, expression);
  query->constraintDeps = NIL;
}

Query* query_of(Oid view) {
  Relation relation = relation_open(view, AccessShareLock);
  const std::span rules(relation->rd_rules->rules, relation->rd_rules->numLocks);
  const RewriteRule* definition = *std::ranges::find(rules, CMD_SELECT, &RewriteRule::event);
  Query* query = pg::copy(pg::nth<Query>(definition->actions, 0));
  relation_close(relation, NoLock);
  AcquireRewriteLocks(query, false, false);
  return query;
}

}  // namespace

const std::vector<core::design::DependentView>& redefine_views(const core::design::Design& design,
                                                               const core::design::TenantColumns& columns) {
  auto& views = *pg::make_owned<std::vector<core::design::DependentView>>();
  const auto& tables =
      *pg::make_owned<std::vector<core::design::TableId>>(core::design::rekeyed_tables(design));
  const char* relids = pg::join(tables, ",", [&](size_t id) { return pg::to_text(design.schema[id].oid); });
  const NodeId here = catalog::this_node();
  const auto found = remote::run_sql({&here, 1}, remote::Access::read, remote::RunAs::superuser, kViewsOnKeys,
                                     {psprintf("{%s}", relids)});
  KeyJoiner joiner(design, columns);
  for (const auto& row : found.front().rows) {
    const Oid relid = atooid(row[0]);
    Query* query = query_of(relid);
    const bool joins = joiner.mark(query);
    const bool groups = *row[3] == 't';
    if (!joins && !groups) continue;
    pg::for_each<Query>(query, [](Query* level) {
      if (level->constraintDeps != NIL) group_by_used_columns(level);
    });
    auto& view = views.emplace_back();
    view.label = pg::visible_name(relid);
    view.joins = joins;
    view.groups = groups;
    with_qualified_names([&] {
      view.sql = psprintf("%s AS\n%s%s", row[1], joiner.fill_in(pg_get_querydef(query, false)), row[2]);
    });
  }
  return views;
}

}  // namespace colocate::advisor
