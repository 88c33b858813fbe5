#include "colocate/pg/query.hpp"

#include "colocate/pg/permissions.hpp"

extern "C" {
#include "optimizer/prep.h"
}

namespace colocate::pg {
namespace {

RangeTblEntry* subquery_entry(Query* subquery, const char* alias) {
  List* names = NIL;
  for (auto* column : each<TargetEntry>(outputs_of(subquery))) {
    names = lappend(names, makeString(pstrdup(column->resname ? column->resname : "?column?")));
  }
  auto* entry = make_node<RangeTblEntry>();
  entry->eref = makeAlias(alias, names);
  entry->inFromCl = true;
  become_subquery(entry, subquery);
  return entry;
}

}  // namespace

Query* empty_select() {
  auto* query = make_node<Query>();
  query->commandType = CMD_SELECT;
  query->canSetTag = true;
  query->jointree = makeFromExpr(NIL, nullptr);
  query->limitOption = LIMIT_OPTION_COUNT;
  return query;
}

RangeTblRef* reference_to(int index) {
  auto* reference = make_node<RangeTblRef>();
  reference->rtindex = index;
  return reference;
}

RangeTblEntry* unused_entry() {
  auto* entry = make_node<RangeTblEntry>();
  entry->rtekind = RTE_RESULT;
  entry->eref = makeAlias("*RESULT*", NIL);
  return entry;
}

void drop_entry(Query* query, int index) {
  list_nth_cell(query->rtable, index - 1)->ptr_value = unused_entry();
}

void drop_entries(Query* query, Relids entries) {
  for (int index = -1; (index = bms_next_member(entries, index)) >= 0;) drop_entry(query, index);
}

int add_subquery(Query* query, Query* subquery, const char* alias) {
  query->rtable = lappend(query->rtable, subquery_entry(subquery, alias));
  return list_length(query->rtable);
}

void become_subquery(RangeTblEntry* entry, Query* subquery) {
  auto* fresh = make_node<RangeTblEntry>();
  fresh->rtekind = RTE_SUBQUERY;
  fresh->subquery = subquery;
  fresh->alias = entry->alias;
  fresh->eref = entry->eref;
  fresh->lateral = entry->lateral;
  fresh->inFromCl = entry->inFromCl;
  *entry = *fresh;
}

AttrNumber add_output(Query* query, const void* expression, const char* name) {
  const auto number = static_cast<AttrNumber>(list_length(query->targetList) + 1);
  query->targetList =
      lappend(query->targetList, makeTargetEntry(as_expr(expression), number, pstrdup(name), false));
  return number;
}

List* outputs_of(const Query* query) {
  List* outputs = NIL;
  for (auto* column :
       each<TargetEntry>(query->commandType == CMD_SELECT ? query->targetList : query->returningList)) {
    if (!column->resjunk) outputs = lappend(outputs, column);
  }
  return outputs;
}

List* columns_of(RangeTblEntry* entry, int index) {
  List* columns = NIL;
#if PG_VERSION_NUM >= 180000
  expandRTE(entry, index, 0, VAR_RETURNING_DEFAULT, -1, true, nullptr, &columns);
#else
  expandRTE(entry, index, 0, -1, true, nullptr, &columns);
#endif
  return columns;
}

List* primary_key_of(const Query* query, int index) {
  RangeTblEntry* entry = entry_at(query, index);
  if (entry->rtekind != RTE_RELATION) return NIL;
  Oid constraint = InvalidOid;
  const Bitmapset* key = get_primary_key_attnos(entry->relid, true, &constraint);
  List* all = columns_of(entry, index);
  List* columns = NIL;
  for (int member = -1; (member = bms_next_member(key, member)) >= 0;) {
    columns = lappend(columns, list_nth(all, member + FirstLowInvalidHeapAttributeNumber - 1));
  }
  return columns;
}

Node* same_value(Expr* left, Expr* right) {
  Oid equals = InvalidOid;
  get_sort_group_operators(exprType(as_node(left)), false, true, false, nullptr, &equals, nullptr, nullptr);
  Expr* test = make_opclause(equals, BOOLOID, false, left, right, InvalidOid, exprCollation(as_node(left)));
  set_opfuncid(node_cast<OpExpr>(test));
  return as_node(test);
}

List* columns_used(const Query* query, int index, const void* except) {
  List* excepted = NIL;
  for_each<Var>(except, [&](Var* var) { excepted = lappend(excepted, var); });
  List* columns = NIL;
  for_each<Var>(query, [&](const Var* var, int depth) {
    if (static_cast<int>(var->varlevelsup) != depth || var->varno != index || var->varattno <= 0 ||
        list_member_ptr(excepted, var)) {
      return;
    }
    columns = list_append_unique(
        columns, makeVar(index, var->varattno, var->vartype, var->vartypmod, var->varcollid, 0));
  });
  return columns;
}

Const* bigint_constant(int64 value) {
  return makeConst(INT8OID, -1, InvalidOid, sizeof(int64), Int64GetDatum(value), false, FLOAT8PASSBYVAL);
}

Param* parameter_like(const void* expression, ParamKind kind, int number) {
  auto* parameter = make_node<Param>();
  parameter->paramkind = kind;
  parameter->paramid = number;
  parameter->paramtype = exprType(as_node(expression));
  parameter->paramtypmod = exprTypmod(as_node(expression));
  parameter->paramcollid = exprCollation(as_node(expression));
  parameter->location = -1;
  return parameter;
}

RangeTblEntry* select_all_from(Query* query, Query* subquery, const char* alias) {
  Query* outer = empty_select();
  outer->cteList = query->cteList;
  outer->hasRecursive = query->hasRecursive;
  outer->hasModifyingCTE = query->hasModifyingCTE;
  const int index = add_subquery(outer, subquery, alias);
  outer->jointree->fromlist = list_of(reference_to(index));
  for (auto* column : each<TargetEntry>(outputs_of(subquery))) {
    TargetEntry* passed = flatCopyTargetEntry(column);
    passed->expr = as_expr(makeVarFromTargetEntry(index, column));
    passed->ressortgroupref = 0;
    outer->targetList = lappend(outer->targetList, passed);
  }
  *query = *outer;
  return entry_at(query, index);
}

Query* union_all(Query* left, Query* right) {
  Query* both = empty_select();
  auto* operation = make_node<SetOperationStmt>();
  operation->op = SETOP_UNION;
  operation->all = true;
  operation->larg = as_node(reference_to(add_subquery(both, left, "left")));
  operation->rarg = as_node(reference_to(add_subquery(both, right, "right")));
  for (auto* column : each<TargetEntry>(outputs_of(left))) {
    const Var* output = makeVarFromTargetEntry(1, column);
    add_output(both, output);
    operation->colTypes = lappend_oid(operation->colTypes, output->vartype);
    operation->colTypmods = lappend_int(operation->colTypmods, output->vartypmod);
    operation->colCollations = lappend_oid(operation->colCollations, output->varcollid);
  }
  both->setOperations = as_node(operation);
  return both;
}

Node* make_sublink(SubLinkType type, Query* subquery, Node* test) {
  auto* sublink = make_node<SubLink>();
  sublink->subLinkType = type;
  sublink->testexpr = test;
  sublink->subselect = as_node(subquery);
  sublink->location = -1;
  return as_node(sublink);
}

bool has_subqueries(const Query* query) {
  for (auto* entry : each<RangeTblEntry>(query->rtable)) {
    if (entry->rtekind == RTE_SUBQUERY) return true;
  }
  return query->hasSubLinks || query->cteList != NIL;
}

List* conjuncts_of(const void* condition) {
  if (condition == nullptr) return NIL;
  if (!is_andclause(condition)) return list_of(as_node(condition));
  List* conjuncts = NIL;
  for (auto* term : each<Node>(node_cast<BoolExpr>(condition)->args)) {
    conjuncts = list_concat(conjuncts, conjuncts_of(term));
  }
  return conjuncts;
}

Node* conjunction(List* conjuncts) {
  return conjuncts == NIL ? nullptr : as_node(make_ands_explicit(list_copy(conjuncts)));
}

Relids entries_used(const void* expression) {
  Relids used = nullptr;
  for_each<Var>(expression, [&](Var* var, int depth) {
    if (static_cast<int>(var->varlevelsup) == depth) used = bms_add_member(used, var->varno);
  });
  return used;
}

Relids entries_under(const void* from_item) {
#if PG_VERSION_NUM >= 160000
  return get_relids_in_jointree(as_node(from_item), false, false);
#else
  return get_relids_in_jointree(as_node(from_item), false);
#endif
}

void append_entries(Query* to, const Query* from) {
#if PG_VERSION_NUM >= 160000
  CombineRangeTables(&to->rtable, &to->rteperminfos, from->rtable, from->rteperminfos);
#else
  to->rtable = list_concat(to->rtable, from->rtable);
#endif
}

void copy_entries(Query* to, const Query* from, Relids keep) {
  to->rtable = NIL;
  for (auto* entry : each<RangeTblEntry>(from->rtable)) {
    const bool kept = entry->rtekind == RTE_JOIN || bms_is_member(list_length(to->rtable) + 1, keep);
    to->rtable = lappend(to->rtable, kept ? shallow_copy(entry) : unused_entry());
  }
#if PG_VERSION_NUM >= 160000
  to->rteperminfos = from->rteperminfos;
#endif
  keep_used_permissions(to);
}

const Bitmapset* updated_columns(const Query* query) {
  RangeTblEntry* target = entry_at(query, query->resultRelation);
#if PG_VERSION_NUM >= 160000
  return getRTEPermissionInfo(query->rteperminfos, target)->updatedCols;
#else
  return target->updatedCols;
#endif
}

void flatten_join_aliases(Query* query) {
  const auto is_alias = [query](const Var* var, int depth) {
    return static_cast<int>(var->varlevelsup) == depth && entry_at(query, var->varno)->rtekind == RTE_JOIN;
  };
  if (any_of<Var>(query, is_alias)) {
    *query = *mutate(query, [&](Node* node, int depth) -> Node* {
      auto* var = try_cast<Var>(node);
      if (var == nullptr || !is_alias(var, depth)) return nullptr;
      var = copy(var);
      var->varlevelsup = 0;
#if PG_VERSION_NUM >= 160000
      Node* meaning = flatten_join_alias_vars(nullptr, query, as_node(var));
#else
      Node* meaning = flatten_join_alias_vars(query, as_node(var));
#endif
      IncrementVarSublevelsUp(meaning, depth, 0);
      return meaning;
    });
  }
  for (auto* entry : each<RangeTblEntry>(query->rtable)) entry->joinaliasvars = NIL;
}

List** grouping_expressions([[maybe_unused]] Query* query) {
#if PG_VERSION_NUM >= 180000
  for (auto* entry : each<RangeTblEntry>(query->hasGroupRTE ? query->rtable : NIL)) {
    if (entry->rtekind == RTE_GROUP) return &entry->groupexprs;
  }
#endif
  return nullptr;
}

Node** merge_condition(Query* merge) {
#if PG_VERSION_NUM >= 170000
  return &merge->mergeJoinCondition;
#else
  return &merge->jointree->quals;
#endif
}

List* unmatched_source_actions(const Query* merge) {
  List* inserts = NIL;
  for (auto* action : each<MergeAction>(merge->mergeActionList)) {
    if (action->commandType == CMD_INSERT) inserts = lappend(inserts, action);
  }
  return inserts;
}

bool acts_on_unmatched_target([[maybe_unused]] const Query* merge) {
#if PG_VERSION_NUM >= 170000
  for (auto* action : each<MergeAction>(merge->mergeActionList)) {
    if (action->matchKind == MERGE_WHEN_NOT_MATCHED_BY_SOURCE) return true;
  }
#endif
  return false;
}

}  // namespace colocate::pg
