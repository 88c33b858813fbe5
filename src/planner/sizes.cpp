#include "colocate/planner/sizes.hpp"

#include "colocate/catalog/token.hpp"
#include "colocate/pg/nulling.hpp"
#include "colocate/planner/equality.hpp"
#include "colocate/planner/shippable.hpp"

namespace colocate::planner {
namespace {

constexpr double kUnknownRows = 100;
constexpr double kUnknownSelectivity = 1.0 / 3;
constexpr double kRowOverhead = 16;  // a tuple's header

// The entry, if the item is one with its filters.
const RangeTblRef* filtered_entry(const Node* item, const Node** filter) {
  const auto* list = pg::try_cast<FromExpr>(item);
  *filter = nullptr;
  if (list != nullptr && list_length(list->fromlist) == 1 && !is_move_mark(list->quals)) {
    *filter = list->quals;
    item = pg::nth<Node>(list->fromlist, 0);
  }
  return pg::try_cast<RangeTblRef>(item);
}

std::optional<NodeId> owner_of(const Pins& single) {
  pg::Vector<uint32> hashes;
  for (size_t i = 0; i < single.key.size(); ++i) {
    const auto* value = pg::try_cast<Const>(single.pins[0][i].expression);
    if (value == nullptr) return std::nullopt;
    hashes.push_back(catalog::ColumnHasher::find(single.key[i], value->consttype)
                         ->hash({value->constvalue, value->constisnull}));
  }
  return catalog::group(single.group).map.owner_of(catalog::combine_hashes(hashes));
}

List* children_of(const Node* item) {
  if (const auto* join = pg::try_cast<JoinExpr>(item)) return pg::list_of(join->larg, join->rarg);
  return pg::node_cast<FromExpr>(item)->fromlist;
}

}  // namespace

Query* Sizes::scan_query(const Query* query, int index, const Node* filter, List* columns) {
  Query* scan = pg::empty_select();
  pg::copy_entries(scan, query, bms_make_singleton(index));
  // A policy must remain, as it also keeps the user's operators away from the table's statistics.
  List*& policies = pg::entry_at(scan, index)->securityQuals;
  if (checkExprHasSubLink(pg::as_node(policies))) policies = pg::list_of(makeBoolConst(true, false));
  pg::entry_at(scan, index)->tablesample = nullptr;
  List* conjuncts = NIL;
  for (auto* conjunct : pg::each<Node>(pg::conjuncts_of(filter))) {
    if (checkExprHasSubLink(conjunct) || !is_shippable(conjunct)) continue;
    conjuncts = lappend(conjuncts, conjunct);
    guessed_ = guessed_ || (parameters_ == nullptr && !hashing_for(conjunct) &&
                            pg::any_of<Param>(conjunct, [](const Param*) { return true; }));
  }
  scan->jointree = makeFromExpr(pg::list_of(pg::reference_to(index)), pg::conjunction(conjuncts));
  for (auto* column : pg::each<Var>(columns)) pg::add_output(scan, column);

  scan = pg::copy(scan);
  pg::ready_for_planning(scan);
  PlannerGlobal global{.type = T_PlannerGlobal, .boundParams = parameters_};
  PlannerInfo root{.type = T_PlannerInfo, .parse = scan, .glob = &global};
  scan->jointree->quals = eval_const_expressions(&root, scan->jointree->quals);
  return scan;
}

executor::Estimate Sizes::estimate_here(const Query* query, int index, Query* scan, List* columns) {
  const RangeTblEntry* entry = pg::entry_at(query, index);
  executor::Estimate estimate{kUnknownRows, 0};
  if (entry->rtekind == RTE_SUBQUERY) {
    if (!is_correlated(entry->subquery)) estimate.rows = rows(entry->subquery);
  } else if (entry->rtekind == RTE_CTE) {
    for (auto* cte : pg::each<CommonTableExpr>(entry->self_reference ? NIL : ctes_)) {
      if (strcmp(cte->ctename, entry->ctename) != 0) continue;
      ctes_ = list_delete_ptr(ctes_, cte);  // a recursive one leads back here
      estimate.rows = rows(pg::node_cast<Query>(cte->ctequery));
      note_cte(cte);
      break;
    }
  } else if (!entry->lateral && !is_correlated(scan) &&
             !pg::any_of<SubLink>(scan, [](const SubLink*) { return true; })) {
    estimate.rows = standard_planner(scan, nullptr, 0, parameters_)->planTree->plan_rows;
  }
  for (auto* column : pg::each<Var>(columns)) {
    estimate.width += get_typavgwidth(column->vartype, column->vartypmod);
    estimate.distinct.push_back(estimate.rows);
  }
  return estimate;
}

void Sizes::prefetch(const Query* query, List* items) {
  pg::Vector<executor::EstimateRequest> requests;
  pg::Vector<const Alias*> asked;
  items = list_copy(items);
  for (auto* item : pg::each<Node>(items)) {
    const Node* filter = nullptr;
    const RangeTblRef* reference = filtered_entry(item, &filter);
    if (reference == nullptr) {
      items = list_concat(items, children_of(item));
      continue;
    }
    const RangeTblEntry* entry = pg::entry_at(query, reference->rtindex);
    if (tables_.contains(entry->eref)) continue;
    List* columns = pg::columns_used(query, reference->rtindex, filter);
    const bool nested = entry->rtekind == RTE_SUBQUERY || entry->rtekind == RTE_CTE;
    Query* scan = nested ? nullptr : scan_query(query, reference->rtindex, filter, columns);
    if (entry->rtekind != RTE_RELATION || table_of(entry->relid).group == nullptr) {
      tables_.emplace(entry->eref, Table{columns, estimate_here(query, reference->rtindex, scan, columns)});
      continue;
    }
    List* numbers = NIL;
    for (int i = 1; i <= list_length(columns); ++i) numbers = lappend_int(numbers, i);
    const auto pins = Restrictions(scan).pins();
    const bool pinned = pins && pins->single();
    requests.push_back(
        {scan, table_of(entry->relid).group->id, numbers, pinned, pinned ? owner_of(*pins) : std::nullopt});
    asked.push_back(entry->eref);
    tables_.emplace(entry->eref, Table{columns});
  }
  if (requests.empty()) return;
  auto estimates = executor::estimate(requests);
  for (size_t i = 0; i < asked.size(); ++i) tables_.at(asked[i]).estimate = std::move(estimates[i]);
}

double Sizes::join_selectivity(const Query* query, const Node* condition,
                               std::span<const double> input_rows) const {
  if (is_move_mark(condition)) return 1;
  const double largest = input_rows.empty() ? 1 : *std::max_element(input_rows.begin(), input_rows.end());
  double matched = 1;
  double strongest = 1;
  double filtered = 1;
  for (auto* conjunct : pg::each<Node>(pg::conjuncts_of(condition))) {
    if (pg::is<NullTest>(conjunct)) continue;
    if (input_rows.size() < 2 || !hashing_for(conjunct)) {
      filtered *= kUnknownSelectivity;
      continue;
    }
    const List* operands = pg::node_cast<OpExpr>(conjunct)->args;
    const double values = std::max(distinct(query, pg::nth<Expr>(operands, 0), largest),
                                   distinct(query, pg::nth<Expr>(operands, 1), largest));
    matched /= values;
    strongest = std::min(strongest, 1 / values);
  }
  // Several join columns are usually one foreign key, not independent tests.
  return std::max(matched, std::min(strongest, 1 / largest)) * filtered;
}

// `x IN (subquery)` keeps at most as many values of x as the subquery has rows.
double Sizes::sublink_selectivity(const Query* query, const Node* condition, double input_rows) {
  const auto* in = pg::try_cast<SubLink>(condition);
  if (in == nullptr || in->subLinkType != ANY_SUBLINK || !hashing_for(in->testexpr) ||
      is_correlated(in->subselect)) {
    return kUnknownSelectivity;
  }
  const auto* tested = pg::nth<Expr>(pg::node_cast<OpExpr>(in->testexpr)->args, 0);
  return std::min(1.0, rows(pg::node_cast<Query>(in->subselect)) / distinct(query, tested, input_rows));
}

double Sizes::rows(const Query* query, const Node* item) {
  check_stack_depth();
  const Node* filter = nullptr;
  if (const RangeTblRef* reference = filtered_entry(item, &filter)) {
    prefetch(query, pg::list_of(item));
    double rows = tables_.at(pg::entry_at(query, reference->rtindex)->eref).estimate.rows;
    for (auto* conjunct : pg::each<Node>(pg::conjuncts_of(filter))) {
      if (checkExprHasSubLink(conjunct)) rows *= sublink_selectivity(query, conjunct, rows);
    }
    return clamp_row_est(rows);
  }
  prefetch(query, pg::list_of(item));
  pg::Vector<double> inputs;
  for (auto* child : pg::each<Node>(children_of(item))) inputs.push_back(rows(query, child));
  const auto* join = pg::try_cast<JoinExpr>(item);
  double joined = std::accumulate(inputs.begin(), inputs.end(), 1.0, std::multiplies()) *
                  join_selectivity(query, join ? join->quals : pg::node_cast<FromExpr>(item)->quals, inputs);
  if (join != nullptr && IS_OUTER_JOIN(join->jointype)) joined = std::max(joined, inputs[0]);
  if (join != nullptr && join->jointype == JOIN_FULL) joined = std::max(joined, inputs[1]);
  return clamp_row_est(joined);
}

double Sizes::rows(const Query* query) {
  double result = 0;
  pg::for_each<RangeTblRef>(query->setOperations, [&](const RangeTblRef* arm) {
    result += rows(pg::entry_at(query, arm->rtindex)->subquery);
  });
  if (query->hasAggs && query->groupClause == NIL) return 1;
  if (query->setOperations == nullptr) result = rows(query, pg::as_node(query->jointree));
  if (List* grouping = query->groupClause ? query->groupClause : query->distinctClause) {
    double groups = 1;
    for (auto* clause : pg::each<SortGroupClause>(grouping)) {
      groups *= distinct(query, pg::as_expr(get_sortgroupclause_expr(clause, query->targetList)), result);
    }
    result = std::min(result, groups);
  }
  if (query->havingQual != nullptr) result *= kUnknownSelectivity;
  if (query->limitCount != nullptr && !checkExprHasSubLink(query->limitCount)) {
    const auto* limit = pg::try_cast<Const>(eval_const_expressions(nullptr, query->limitCount));
    const bool known = limit != nullptr && !limit->constisnull;
    result = std::min(result, known ? static_cast<double>(DatumGetInt64(limit->constvalue)) : kUnknownRows);
  }
  return clamp_row_est(result);
}

double Sizes::bytes(const Query* query, const Part& part) {
  const double count = rows(query, part.tree);
  double width = kRowOverhead;
  for (int index = -1; (index = bms_next_member(part.entries, index)) >= 0;) {
    width += tables_.at(pg::entry_at(query, index)->eref).estimate.width;
  }
  return count * width;
}

double Sizes::distinct(const Query* query, const Expr* expression, double rows) const {
  const auto* var = pg::try_cast<Var>(strip_casts(expression));
  if (var == nullptr || var->varlevelsup != 0) return is_correlated(expression) ? rows : 1;
  const auto table = tables_.find(pg::entry_at(query, var->varno)->eref);
  if (table == tables_.end()) return rows;
  const auto& [columns, estimate] = table->second;
  for (int i = 0; i < list_length(columns); ++i) {
    if (pg::nth<Var>(columns, i)->varattno == var->varattno) {
      return std::max(1.0, std::min(rows, estimate.distinct[i]));
    }
  }
  return std::min(rows, std::max(1.0, estimate.rows));
}

}  // namespace colocate::planner
