#include "colocate/pg/nulling.hpp"

#include "colocate/pg/permissions.hpp"
#include "colocate/pg/query.hpp"

namespace colocate::pg {
namespace {

#if PG_VERSION_NUM >= 160000
// Follows the parser: a join nulls its inputs for everything that comes after its own condition.
class NullingMarker {
 public:
  explicit NullingMarker(Query* query)
      : query_(query),
        nulled_by_(static_cast<Relids*>(palloc0(sizeof(Relids) * (list_length(query->rtable) + 1)))) {}

  void run() {
    FromExpr* jointree = query_->jointree;
    List* entries = query_->rtable;
    mark_from(as_node(jointree));
    if (List** groups = grouping_expressions(query_)) mark(*groups);
    query_->jointree = nullptr;
    query_->rtable = NIL;
    mark(query_, entries);
    query_->jointree = jointree;
    query_->rtable = entries;
  }

 private:
  void mark(const void* tree) { mark(tree, query_->rtable); }

  void mark(const void* tree, List* entries) {
    for_each<Var>(tree, [&](Var* var, int depth) {
      if (static_cast<int>(var->varlevelsup) != depth) return;
#if PG_VERSION_NUM >= 180000
      if (rt_fetch(var->varno, entries)->rtekind == RTE_GROUP) return;
#endif
      if (var->varno <= list_length(entries)) var->varnullingrels = bms_copy(nulled_by_[var->varno]);
    });
  }

  void null_out(const Node* side, int join) {
    Relids entries = entries_under(side);
    for (int i = -1; (i = bms_next_member(entries, i)) >= 0;) {
      nulled_by_[i] = bms_add_member(nulled_by_[i], join);
    }
  }

  void mark_from(Node* item) {
    if (auto* reference = try_cast<RangeTblRef>(item)) {
      RangeTblEntry* entry = entry_at(query_, reference->rtindex);
      if (!entry->lateral) return;
      mark(list_of(as_node(entry->subquery), as_node(entry->functions), as_node(entry->values_lists),
                   as_node(entry->tablefunc), as_node(entry->tablesample)));
    } else if (auto* list = try_cast<FromExpr>(item)) {
      for (auto* child : each<Node>(list->fromlist)) mark_from(child);
      mark(list->quals);
    } else if (auto* join = try_cast<JoinExpr>(item)) {
      mark_from(join->larg);
      mark_from(join->rarg);
      mark(join->quals);
      if (join->jointype == JOIN_LEFT || join->jointype == JOIN_FULL) null_out(join->rarg, join->rtindex);
      if (join->jointype == JOIN_RIGHT || join->jointype == JOIN_FULL) null_out(join->larg, join->rtindex);
    }
  }

  Query* query_;
  Relids* nulled_by_;
};
#endif

}  // namespace

void remove_nulling_marks([[maybe_unused]] Query* query) {
#if PG_VERSION_NUM >= 160000
  for_each<Query>(query, [](Query* level) {
    for_each<Var>(level, [level](Var* var, int depth) {
      if (static_cast<int>(var->varlevelsup) != depth) return;
#if PG_VERSION_NUM >= 180000
      if (entry_at(level, var->varno)->rtekind == RTE_GROUP) return;
#endif
      var->varnullingrels = nullptr;
    });
  });
#endif
}

void ready_for_planning(Query* query) {
  for_each<Query>(query, [](Query* level) {
    Relids joins = nullptr;
    for_each<JoinExpr>(level->jointree, [&](const JoinExpr* join, int depth) {
      if (depth == 0) joins = bms_add_member(joins, join->rtindex);
    });
    for (int index = 1; index <= list_length(level->rtable); ++index) {
      if (entry_at(level, index)->rtekind == RTE_JOIN && !bms_is_member(index, joins))
        drop_entry(level, index);
    }
#if PG_VERSION_NUM >= 160000
    NullingMarker(level).run();
#endif
    keep_used_permissions(level);
  });
}

}  // namespace colocate::pg
