#include "colocate/executor/ownership_filter.hpp"

#include "colocate/catalog/key_hasher.hpp"
#include "colocate/pg/boundary.hpp"
#include "colocate/pg/walk.hpp"

namespace colocate::executor {
namespace {

// Only a distributed table needs the filter: nobody reads a home-node table elsewhere, and a reference
// table's rows all belong.
bool needs_filter(const RangeTblEntry* entry) {
  return entry->rtekind == RTE_RELATION &&
         (entry->relkind == RELKIND_RELATION || entry->relkind == RELKIND_PARTITIONED_TABLE) &&
         may_hold_strays(entry->relid) &&
         catalog::table(entry->relid).kind == catalog::TableKind::distributed;
}

Node* filter_for(Oid relid, int index) {
  List* arguments =
      pg::list_of(makeConst(REGCLASSOID, -1, InvalidOid, sizeof(Oid), ObjectIdGetDatum(relid), false, true));
  for (const catalog::KeyColumn& column : catalog::table(relid).key) {
    Oid type;
    int32 typmod;
    Oid collation;
    get_atttypetypmodcoll(relid, column.attnum, &type, &typmod, &collation);
    arguments = lappend(arguments, makeVar(index, column.attnum, type, typmod, collation, 0));
  }
  return pg::as_node(makeFuncExpr(pg::extension_function("owns_row"), BOOLOID, arguments, InvalidOid,
                                  InvalidOid, COERCE_EXPLICIT_CALL));
}

// Puts the filter right on each scan, below any outer join. A security qual would do that too, but would keep
// the user's own conditions out of index scans.
Node* filter_scans(Node* item, const Query* query) {
  if (auto* join = pg::try_cast<JoinExpr>(item)) {
    join->larg = filter_scans(join->larg, query);
    join->rarg = filter_scans(join->rarg, query);
  } else if (auto* from = pg::try_cast<FromExpr>(item)) {
    ListCell* cell;
    foreach (cell, from->fromlist) lfirst(cell) = filter_scans(pg::as_node(lfirst(cell)), query);
  } else if (auto* scan = pg::try_cast<RangeTblRef>(item)) {
    const RangeTblEntry* entry = rt_fetch(scan->rtindex, query->rtable);
    if (needs_filter(entry)) {
      return pg::as_node(makeFromExpr(pg::list_of(item), filter_for(entry->relid, scan->rtindex)));
    }
  }
  return item;
}

// The planner joins a MERGE's source to its target, and expects neither to be wrapped.
void filter_merge(const Query* merge) {
  const auto filter_entry = [&](int index) {
    RangeTblEntry* entry = rt_fetch(index, merge->rtable);
    if (needs_filter(entry))
      entry->securityQuals = lcons(filter_for(entry->relid, index), entry->securityQuals);
  };
  filter_entry(merge->resultRelation);
  for (Node* source : pg::each<Node>(merge->jointree->fromlist)) {
    if (const auto* scan = pg::try_cast<RangeTblRef>(source)) {
      filter_entry(scan->rtindex);
    } else {
      filter_scans(source, merge);
    }
  }
}

struct Ownership {
  catalog::KeyHasher hasher;
  pg::Vector<core::Shard> shards;
  NodeId node;
};

Ownership* ownership_for(FunctionCallInfo call) {
  const catalog::Table& table = catalog::table(DatumGetObjectId(call->args[0].value));
  bool matches = !call->args[0].isnull && table.group != nullptr && call->nargs == std::ssize(table.key) + 1;
  for (int i = 1; matches && i < call->nargs; ++i) {
    matches = getBaseType(get_fn_expr_argtype(call->flinfo, i)) == getBaseType(table.key[i - 1].type);
  }
  if (!matches) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("the arguments of colocate.owns_row do not match the table's distribution key"));
  }
  const std::span<const core::Shard> shards = table.group->map.shards;
  return pg::make<Ownership>(catalog::KeyHasher(table.key),
                             pg::Vector<core::Shard>(shards.begin(), shards.end()), catalog::this_node());
}

}  // namespace

void add_ownership_filter(Query* query) {
  if (!any_table_may_hold_strays()) return;
  pg::for_each<Query>(query, [](Query* level) {
    if (level->commandType == CMD_MERGE) {
      filter_merge(level);
    } else {
      filter_scans(pg::as_node(level->jointree), level);
    }
  });
}

void keep_passing_rows_from_strays(ResultRelInfo* target, bool speculative) {
  const Oid relid = RelationGetRelid(target->ri_RelationDesc);
  if (!is_moving(relid) || catalog::table(relid).kind != catalog::TableKind::distributed) return;
  if (target->ri_IndexRelationDescs == nullptr) ExecOpenIndices(target, speculative);
  for (IndexInfo* index : std::span(target->ri_IndexRelationInfo, target->ri_NumIndices)) {
    if (index->ii_Unique || index->ii_ExclusionOps)
      index->ii_Predicate = lappend(index->ii_Predicate, filter_for(relid, 1));
  }
}

bool owns_row(FunctionCallInfo call) {
  void*& cached = call->flinfo->fn_extra;
  if (cached == nullptr) cached = pg::in_context(call->flinfo->fn_mcxt, [&] { return ownership_for(call); });
  auto& ownership = *static_cast<Ownership*>(cached);
  return core::PlacementMap{ownership.shards}.owner_of(ownership.hasher.token(&call->args[1])) ==
         ownership.node;
}

}  // namespace colocate::executor
