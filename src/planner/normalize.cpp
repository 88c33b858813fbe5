#include "colocate/planner/normalize.hpp"

#include "colocate/pg/boundary.hpp"
#include "colocate/pg/grouping.hpp"
#include "colocate/pg/nulling.hpp"
#include "colocate/planner/from_items.hpp"
#include "colocate/planner/placement.hpp"
#include "colocate/planner/shippable.hpp"
#include "colocate/planner/table_oids.hpp"

namespace colocate::planner {
namespace {

bool is_inlined_by_postgres(const CommonTableExpr* cte) {
  const auto writes_or_locks = [](const Query* level) {
    return level->commandType != CMD_SELECT || level->rowMarks != NIL;
  };
  const auto is_worktable = [](const RangeTblEntry* entry) { return entry->self_reference; };
  const bool wanted = cte->ctematerialized == CTEMaterializeNever ||
                      (cte->ctematerialized == CTEMaterializeDefault && cte->cterefcount == 1);
  return wanted && !cte->cterecursive && !pg::any_of<Query>(cte->ctequery, writes_or_locks) &&
         !(cte->cterefcount > 1 && pg::any_of<RangeTblEntry>(cte->ctequery, is_worktable)) &&
         !contain_volatile_functions(cte->ctequery);
}

void inline_ctes(Query* query) {
  for (auto* cte : pg::each<CommonTableExpr>(list_copy(query->cteList))) {
    auto* body = pg::node_cast<Query>(cte->ctequery);
    const bool unused = cte->cterefcount == 0 && body->commandType == CMD_SELECT;
    if (!unused && !is_inlined_by_postgres(cte)) {
      cte->ctematerialized = CTEMaterializeAlways;
      continue;
    }
    query->cteList = list_delete_ptr(query->cteList, cte);
    pg::for_each<RangeTblEntry>(query, [&](RangeTblEntry* entry, int depth) {
      if (entry->rtekind != RTE_CTE || static_cast<int>(entry->ctelevelsup) != depth ||
          strcmp(entry->ctename, cte->ctename) != 0) {
        return;
      }
      Query* inlined = pg::copy(body);
      IncrementVarSublevelsUp(pg::as_node(inlined), depth, 1);
      pg::become_subquery(entry, inlined);
    });
  }
}

// Replaces each reference to a column of entry `index` by that column's expression in `columns`.
template <class T>
T* substitute_columns(const T* tree, int index, List* columns) {
  return pg::mutate(tree, [&](Node* node, int depth) -> Node* {
    const auto* var = pg::try_cast<Var>(node);
    if (var == nullptr || var->varno != index || static_cast<int>(var->varlevelsup) != depth) return nullptr;
    Node* source = pg::as_node(pg::copy(get_tle_by_resno(columns, var->varattno)->expr));
    IncrementVarSublevelsUp(source, depth, 0);
    return source;
  });
}

bool can_merge(const Query* parent, int index, bool nullable) {
  const RangeTblEntry* entry = pg::entry_at(parent, index);
  if (entry->rtekind != RTE_SUBQUERY || entry->lateral || entry->security_barrier) return false;
  const Query* inner = entry->subquery;
  if (inner->setOperations || inner->hasAggs || inner->hasWindowFuncs || inner->hasTargetSRFs ||
      inner->groupClause || inner->groupingSets || inner->havingQual || inner->sortClause ||
      inner->distinctClause || inner->limitOffset || inner->limitCount || inner->hasForUpdate ||
      inner->cteList || inner->jointree->fromlist == NIL || parent->groupingSets) {
    return false;
  }
  for (auto* column : pg::each<TargetEntry>(inner->targetList)) {
    const auto* var = pg::try_cast<Var>(column->expr);
    if (var != nullptr && var->varlevelsup == 0) continue;
    // An outer join must null the column, which it cannot do to an expression that is computed above it.
    if (nullable || checkExprHasSubLink(pg::as_node(column)) ||
        contain_volatile_functions(pg::as_node(column))) {
      return false;
    }
  }
  return !pg::any_of<Var>(parent, [index](const Var* var, int depth) {
    return var->varno == index && static_cast<int>(var->varlevelsup) == depth && var->varattno <= 0;
  });
}

void find_mergeable(const Query* query, const Node* item, bool nullable, Relids* found) {
  if (const auto* reference = pg::try_cast<RangeTblRef>(item)) {
    if (can_merge(query, reference->rtindex, nullable)) *found = bms_add_member(*found, reference->rtindex);
  } else if (const auto* join = pg::try_cast<JoinExpr>(item)) {
    find_mergeable(query, join->larg, nullable || join->jointype == JOIN_FULL, found);
    find_mergeable(query, join->rarg, nullable || join->jointype != JOIN_INNER, found);
  } else {
    for (auto* child : pg::each<Node>(pg::node_cast<FromExpr>(item)->fromlist)) {
      find_mergeable(query, child, nullable, found);
    }
  }
}

void merge_subquery(Query* query, int index) {
  RangeTblEntry* entry = pg::entry_at(query, index);
  Query* inner = entry->subquery;
  *entry = *pg::unused_entry();
  OffsetVarNodes(pg::as_node(inner), list_length(query->rtable), 0);
  IncrementVarSublevelsUp(pg::as_node(inner), -1, 1);

  *query = *substitute_columns(query, index, inner->targetList);
  query->jointree = pg::mutate(query->jointree, [&](Node* node, int depth) -> Node* {
    const auto* reference = pg::try_cast<RangeTblRef>(node);
    return reference && depth == 0 && reference->rtindex == index ? pg::as_node(inner->jointree) : nullptr;
  });
  pg::append_entries(query, inner);
  query->rowMarks =
      list_concat(list_delete_ptr(query->rowMarks, get_parse_rowmark(query, index)), inner->rowMarks);
  query->hasSubLinks = query->hasSubLinks || inner->hasSubLinks;
  query->hasRowSecurity = query->hasRowSecurity || inner->hasRowSecurity;
}

void turn_right_joins(Query* query) {
  pg::for_each<JoinExpr>(query->jointree, [query](JoinExpr* join, int depth) {
    if (depth > 0 || join->jointype != JOIN_RIGHT) return;
    std::swap(join->larg, join->rarg);
    join->jointype = JOIN_LEFT;
    pg::entry_at(query, join->rtindex)->jointype = JOIN_LEFT;
  });
}

// (a AND b) OR (a AND c) becomes a AND (b OR c), which can show a join's equality.
void factor_conditions(Query* query) {
  const auto factor = [](Node*& condition) {
    List* conjuncts = NIL;
    for (auto* conjunct : pg::each<Expr>(pg::conjuncts_of(condition))) {
      conjuncts = lappend(conjuncts, is_orclause(conjunct) ? canonicalize_qual(conjunct, false) : conjunct);
    }
    condition = pg::conjunction(conjuncts);
  };
  pg::walk(query->jointree, [&](Node* node, int) {
    auto* list = pg::try_cast<FromExpr>(node);
    auto* join = pg::try_cast<JoinExpr>(node);
    if (list != nullptr || join != nullptr) factor(list ? list->quals : join->quals);
    return list || join || pg::is<List>(node) ? pg::Step::descend : pg::Step::skip;
  });
}

// Whether the condition may be tested on other rows than it was written for, and on the nodes.
bool can_filter_early(Node* conjunct) {
  const auto blurs = [](const Var* var) {
    return var->varcollid != InvalidOid && !get_collation_isdeterministic(var->varcollid);
  };
  return !checkExprHasSubLink(conjunct) && !contain_volatile_functions(conjunct) && is_shippable(conjunct) &&
         !pg::any_of<Var>(conjunct, blurs);
}

// A condition of HAVING that has no aggregate drops the same groups in WHERE, before they are computed.
void filter_before_grouping(Query* query) {
  if (query->havingQual == nullptr || query->groupClause == NIL || query->groupingSets != NIL) return;
  List* late = NIL;
  for (auto* conjunct : pg::each<Node>(pg::conjuncts_of(query->havingQual))) {
    if (can_filter_early(conjunct) && !contain_agg_clause(conjunct)) {
      query->jointree->quals = make_and_qual(query->jointree->quals, conjunct);
    } else {
      late = lappend(late, conjunct);
    }
  }
  query->havingQual = pg::conjunction(late);
}

// Each node gives SYSTEM_ROWS the number of rows that it asks for, so that many are drawn from all of theirs.
void limit_counted_sample(Query* query, int index) {
  const RangeTblEntry* entry = pg::entry_at(query, index);
  if (entry->tablesample == nullptr || placement_of(query, index).key.empty() ||
      strcmp(get_func_name(entry->tablesample->tsmhandler), "system_rows") != 0) {
    return;
  }
  wrap_in_subquery(query, index);
  Query* sample = entry->subquery;
  if (RowMarkClause* lock = get_parse_rowmark(query, index)) {
    sample->rowMarks = pg::list_of(lock);
    query->rowMarks = list_delete_ptr(query->rowMarks, lock);
  }
  sample->limitCount = pg::copy(pg::nth<Node>(pg::entry_at(sample, index)->tablesample->args, 0));
  sample->limitOption = LIMIT_OPTION_COUNT;
  pg::add_output(sample,
                 makeFuncExpr(F_GEN_RANDOM_UUID, UUIDOID, NIL, InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL));
  auto* lot = static_cast<TargetEntry*>(llast(sample->targetList));
  lot->resjunk = true;
  auto* order = pg::make_node<SortGroupClause>();
  order->tleSortGroupRef = lot->ressortgroupref = 1;
  get_sort_group_operators(UUIDOID, true, true, false, &order->sortop, &order->eqop, nullptr, nullptr);
  sample->sortClause = pg::list_of(order);
}

void normalize_level(Query* query) {
  check_stack_depth();
  inline_ctes(query);
  pg::flatten_join_aliases(query);
  // With grouping sets the entry tells a column that a set has nulled from the same column in the input.
  if (query->groupingSets == NIL) pg::remove_group_entry(query);
  turn_right_joins(query);
  filter_before_grouping(query);
  factor_conditions(query);
  pg::for_each_subquery(query, normalize_level);
  for (int index = 1; index <= list_length(query->rtable); ++index) limit_counted_sample(query, index);
  if (query->commandType == CMD_INSERT || query->commandType == CMD_MERGE) return;

  Relids mergeable = nullptr;
  find_mergeable(query, pg::as_node(query->jointree), false, &mergeable);
  for (int index = -1; (index = bms_next_member(mergeable, index)) >= 0;) merge_subquery(query, index);
}

// None if the query reads the entry's whole rows.
std::optional<Bitmapset*> columns_read(const Query* query, const RangeTblEntry* entry) {
  Bitmapset* read = nullptr;
  pg::for_each<Var>(query, [&](const Var* var, int depth) {
    if (static_cast<int>(var->varlevelsup) == depth && pg::entry_at(query, var->varno) == entry) {
      read = bms_add_member(read, var->varattno);
    }
  });
  return bms_is_member(0, read) ? std::nullopt : std::optional(read);
}

// Makes NULL the outputs that nothing reads, here and below, as they would otherwise be computed and sent.
void keep_only(Query* subquery, const std::optional<Bitmapset*>& used) {
  const bool concatenates =
      subquery->setOperations != nullptr && !compares_rows(subquery) && subquery->sortClause == NIL;
  for (auto* column : pg::each<TargetEntry>(used && !subquery->setOperations ? subquery->targetList : NIL)) {
    Node* value = pg::as_node(column->expr);
    if (column->ressortgroupref == 0 && !bms_is_member(column->resno, *used) &&
        !expression_returns_set(value) && !contain_volatile_functions(value)) {
      column->expr = pg::as_expr(makeNullConst(exprType(value), exprTypmod(value), exprCollation(value)));
    }
  }
  pg::walk(subquery, [&](Node* node, int depth) {
    if (const auto* entry = pg::try_cast<RangeTblEntry>(node); entry && entry->rtekind == RTE_SUBQUERY) {
      if (subquery->setOperations != nullptr) {
        keep_only(entry->subquery, concatenates ? used : std::nullopt);
      } else {
        keep_only(entry->subquery, columns_read(subquery, entry));
      }
      return pg::Step::skip;
    }
    if (depth == 0) return pg::Step::descend;
    keep_only(pg::node_cast<Query>(node), std::nullopt);
    return pg::Step::skip;
  });
}

bool is_listed(const TargetEntry* column, List* clauses) {
  return column->ressortgroupref != 0 && get_sortgroupref_clause_noerr(column->ressortgroupref, clauses);
}

bool is_user_function(const RangeTblEntry* entry) {
  if (entry->rtekind != RTE_FUNCTION) return false;
  const auto* call = pg::try_cast<FuncExpr>(pg::nth<RangeTblFunction>(entry->functions, 0)->funcexpr);
  return call != nullptr && call->funcretset && call->funcid >= FirstNormalObjectId;
}

bool may_have_user_function(const Query* query) {
  for (auto* entry : pg::each<RangeTblEntry>(query->rtable)) {
    if (is_user_function(entry)) return true;
  }
  return pg::has_subqueries(query) && pg::any_of<RangeTblEntry>(query, is_user_function);
}

void push_filter(Query* subquery, int index, const Node* conjunct) {
  const auto blocks = [subquery](const Var* var) {
    const TargetEntry* column = get_tle_by_resno(subquery->targetList, var->varattno);
    if (var->varlevelsup != 0 || column == nullptr || !passes_filter(subquery, var->varattno)) return true;
    Node* value = pg::as_node(column->expr);
    return exprType(value) != var->vartype || expression_returns_set(value) || !can_filter_early(value);
  };
  // A condition may tell apart values that are equal, and so keep a row that EXCEPT would have removed.
  const auto subtracts = [](const SetOperationStmt* operation) { return operation->op == SETOP_EXCEPT; };
  if (pg::any_of<Var>(conjunct, blocks) ||
      (pg::any_of<SetOperationStmt>(subquery->setOperations, subtracts) &&
       contain_leaked_vars(pg::as_node(conjunct)))) {
    return;
  }
  if (subquery->setOperations != nullptr) {
    for (auto* arm : pg::each<RangeTblEntry>(subquery->rtable)) {
      if (arm->rtekind == RTE_SUBQUERY) push_filter(arm->subquery, index, conjunct);
    }
    return;
  }
  Node* filter = substitute_columns(conjunct, index, subquery->targetList);
  subquery->jointree->quals = make_and_qual(subquery->jointree->quals, filter);
}

// xmin and xmax hold ids of the row's own node, so that is the id to compare them with.
void use_transaction_ids_of_rows(Query* query) {
  const auto is_id = [](const Var* column) {
    return column->varattno == MinTransactionIdAttributeNumber ||
           column->varattno == MaxTransactionIdAttributeNumber;
  };
  if (!pg::any_of<Var>(query, is_id)) return;
  pg::for_each<OpExpr>(query, [&](const OpExpr* comparison) {
    pg::for_each<FuncExpr>(pg::any_of<Var>(comparison, is_id) ? comparison : nullptr, [](FuncExpr* call) {
      if (call->funcid == F_PG_CURRENT_XACT_ID || call->funcid == F_PG_CURRENT_XACT_ID_IF_ASSIGNED ||
          call->funcid == F_TXID_CURRENT || call->funcid == F_TXID_CURRENT_IF_ASSIGNED) {
        call->funcid = pg::extension_function("node_xact_id");
      }
    });
  });
}

// A write keeps the whole rows of its subqueries for rechecks, as plain records, and would mistake those for
// the rows of the functions that these `entries` were.
Query* spell_out_rows(const Query* write, const List* entries) {
  return pg::mutate(write, [&](Node* node, int depth) -> Node* {
    const auto* whole = pg::try_cast<Var>(node);
    if (!whole || static_cast<int>(whole->varlevelsup) != depth || whole->varattno != 0 ||
        whole->vartype == RECORDOID || !list_member_ptr(entries, pg::entry_at(write, whole->varno))) {
      return nullptr;
    }
    auto* row = pg::make_node<RowExpr>();
    row->row_typeid = whole->vartype;
    for (const auto* column :
         pg::each<TargetEntry>(pg::outputs_of(pg::entry_at(write, whole->varno)->subquery))) {
      Var* field = pg::copy(whole);
      field->varattno = field->varattnosyn = column->resno;
      field->vartype = exprType(pg::as_node(column->expr));
      field->vartypmod = exprTypmod(pg::as_node(column->expr));
      field->varcollid = exprCollation(pg::as_node(column->expr));
      row->args = lappend(row->args, field);
    }
    Var* record = pg::copy(whole);
    record->vartype = RECORDOID;
    auto* exists = makeNode(NullTest);
    *exists = {exists->xpr, pg::as_expr(record), IS_NOT_NULL, false, -1};
    auto* when = makeNode(CaseWhen);
    *when = {when->xpr, pg::as_expr(exists), pg::as_expr(row), -1};
    auto* choice = makeNode(CaseExpr);
    *choice = {choice->xpr, whole->vartype,    InvalidOid,
               nullptr,     pg::list_of(when), pg::as_expr(makeNullConst(whole->vartype, -1, InvalidOid)),
               -1};
    return pg::as_node(choice);
  });
}

}  // namespace

Query* normalize(const Query* query) {
  Query* normal = with_coordinator_oids(pg::copy(query));
  use_transaction_ids_of_rows(normal);
  pg::remove_nulling_marks(normal);
  normalize_level(normal);
  keep_only(normal, std::nullopt);
  return normal;
}

void inline_table_functions(Query* query, PlannerGlobal* dependencies) {
  if (!may_have_user_function(query)) return;
  PlannerInfo root{.type = T_PlannerInfo, .parse = query, .glob = dependencies};
  Query* inlined = pg::copy(query);
  List* subqueries = NIL;
  pg::for_each<RangeTblEntry>(inlined, [&](RangeTblEntry* entry) {
    if (!is_user_function(entry)) return;
    RangeTblEntry* call = pg::copy(entry);
    call->functions = reinterpret_cast<List*>(eval_const_expressions(&root, pg::as_node(call->functions)));
    Query* body = inline_set_returning_function(&root, call);
    if (body == nullptr) return;
    pg::become_subquery(entry, body);
    subqueries = lappend(subqueries, entry);
  });
  if (subqueries != NIL && inlined->resultRelation != 0) inlined = spell_out_rows(inlined, subqueries);
  if (reaches_other_rows(inlined)) *query = *inlined;
}

bool compares_rows(const Query* query) {
  return pg::any_of<SetOperationStmt>(query->setOperations, [](const SetOperationStmt* operation) {
    return operation->op != SETOP_UNION || !operation->all;
  });
}

bool passes_filter(const Query* subquery, AttrNumber column) {
  if (subquery->limitCount || subquery->limitOffset || subquery->groupingSets) return false;
  const TargetEntry* output = get_tle_by_resno(subquery->targetList, column);
  if (output == nullptr) return false;
  if (subquery->setOperations != nullptr) return true;
  if ((subquery->hasAggs || subquery->groupClause || subquery->havingQual) &&
      !is_listed(output, subquery->groupClause)) {
    return false;
  }
  for (auto* window : pg::each<WindowClause>(subquery->windowClause)) {
    if (!is_listed(output, window->partitionClause)) return false;
  }
  return subquery->distinctClause == NIL || is_listed(output, subquery->distinctClause);
}

void push_filters_into(RangeTblEntry* entry, int index, List* conjuncts) {
  for (auto* conjunct : pg::each<Node>(conjuncts)) {
    if (bms_equal(pg::entries_used(conjunct), bms_make_singleton(index)) && can_filter_early(conjunct) &&
        !(entry->security_barrier && contain_leaked_vars(conjunct))) {
      push_filter(entry->subquery, index, conjunct);
    }
  }
}

}  // namespace colocate::planner
