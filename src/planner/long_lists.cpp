#include "colocate/planner/long_lists.hpp"

#include "colocate/pg/memory.hpp"
#include "colocate/pg/query.hpp"

namespace colocate::planner {
namespace {

constexpr size_t kLongList = 16;

// The parser nests a list of rows as deep as it is long.
pg::Vector<Node*> alternatives_of(Node* condition) {
  pg::Vector<Node*> found;
  for (pg::Vector<Node*> pending{condition}; !pending.empty();) {
    Node* next = pending.back();
    pending.pop_back();
    if (!is_orclause(next)) {
      found.push_back(next);
      continue;
    }
    for (auto* term : pg::each<Node>(pg::node_cast<BoolExpr>(next)->args)) pending.push_back(term);
  }
  std::reverse(found.begin(), found.end());
  return found;
}

// `column = value`, in a form that the next alternative can repeat with another value.
bool compares_column_with_value(const Node* term) {
  const auto* test = pg::try_cast<OpExpr>(term);
  if (test == nullptr || list_length(test->args) != 2) return false;
  Node* column = pg::nth<Node>(test->args, 0);
  Node* value = pg::nth<Node>(test->args, 1);
  const Node* plain = strip_implicit_coercions(value);
  const auto* parameter = pg::try_cast<Param>(plain);
  return pg::is<Var>(strip_implicit_coercions(column)) &&
         (pg::is<Const>(plain) || (parameter && parameter->paramkind == PARAM_EXTERN)) &&
         op_hashjoinable(test->opno, exprType(column)) && !type_is_rowtype(exprType(value)) &&
         get_array_type(exprType(value)) != InvalidOid;
}

bool differ_in_value_only(const OpExpr* a, const OpExpr* b) {
  return a->opno == b->opno && a->inputcollid == b->inputcollid &&
         equal(linitial(a->args), linitial(b->args)) &&
         exprType(pg::nth<Node>(a->args, 1)) == exprType(pg::nth<Node>(b->args, 1));
}

ArrayExpr* empty_array_of(const Node* element) {
  auto* array = pg::make_node<ArrayExpr>();
  array->element_typeid = exprType(element);
  array->array_typeid = get_array_type(array->element_typeid);
  array->array_collid = exprCollation(element);
  array->location = -1;
  return array;
}

// For each of the first alternative's tests, the values that all of them give it. NIL if they are not alike.
List* arrays_of(std::span<Node*> alternatives) {
  List* pattern = pg::conjuncts_of(alternatives[0]);
  List* arrays = NIL;
  for (const Node* alternative : alternatives) {
    List* terms = pg::conjuncts_of(alternative);
    if (list_length(terms) != list_length(pattern)) return NIL;
    for (int i = 0; i < list_length(terms); ++i) {
      if (!compares_column_with_value(pg::nth<Node>(terms, i))) return NIL;
      const auto* test = pg::nth<OpExpr>(terms, i);
      if (!differ_in_value_only(test, pg::nth<OpExpr>(pattern, i))) return NIL;
      if (i == list_length(arrays)) arrays = lappend(arrays, empty_array_of(pg::nth<Node>(test->args, 1)));
      List*& values = pg::nth<ArrayExpr>(arrays, i)->elements;
      values = lappend(values, lsecond(test->args));
    }
  }
  return arrays;
}

Node* equals_any(const OpExpr* test, ArrayExpr* array) {
  auto* any = pg::make_node<ScalarArrayOpExpr>();
  any->opno = test->opno;
  any->opfuncid = test->opfuncid;
  any->useOr = true;
  any->inputcollid = test->inputcollid;
  any->args = pg::list_of(pg::nth<Node>(test->args, 0), pg::as_node(array));
  any->location = -1;
  return pg::as_node(any);
}

// (a, b) IN (SELECT * FROM unnest(array, array)), which treats nulls as the alternatives do.
Node* in_unnested(List* pattern, List* arrays) {
  auto* entry = pg::make_node<RangeTblEntry>();
  entry->rtekind = RTE_FUNCTION;
  entry->eref = makeAlias("list", NIL);
  Query* rows = pg::empty_select();
  rows->rtable = pg::list_of(entry);
  rows->jointree->fromlist = pg::list_of(pg::reference_to(1));
  List* tests = NIL;
  for (auto* array : pg::each<ArrayExpr>(arrays)) {
    FuncExpr* call = makeFuncExpr(F_UNNEST_ANYARRAY, array->element_typeid, pg::list_of(array),
                                  array->array_collid, array->array_collid, COERCE_EXPLICIT_CALL);
    call->funcretset = true;
    auto* function = pg::make_node<RangeTblFunction>();
    function->funcexpr = pg::as_node(call);
    function->funccolcount = 1;
    entry->functions = lappend(entry->functions, function);
    const auto number = static_cast<AttrNumber>(list_length(entry->functions));
    entry->eref->colnames = lappend(entry->eref->colnames, makeString(psprintf("column%d", number)));
    Var* column = makeVar(1, number, array->element_typeid, -1, array->array_collid, 0);
    pg::add_output(rows, column);
    OpExpr* test = pg::copy(pg::nth<OpExpr>(pattern, number - 1));
    lsecond(test->args) = pg::parameter_like(column, PARAM_SUBLINK, number);
    tests = lappend(tests, test);
  }
  return pg::make_sublink(ANY_SUBLINK, rows, pg::conjunction(tests));
}

void fold(Query* query, Node** condition) {
  if (is_andclause(*condition)) {
    List* terms = pg::node_cast<BoolExpr>(*condition)->args;
    for (int i = 0; i < list_length(terms); ++i) fold(query, pg::slot_at(terms, i));
  }
  if (!is_orclause(*condition)) return;
  pg::Vector<Node*> alternatives = alternatives_of(*condition);
  List* arrays = alternatives.size() < kLongList ? NIL : arrays_of(alternatives);
  if (arrays == NIL) return;
  List* pattern = pg::conjuncts_of(alternatives[0]);
  if (list_length(arrays) == 1) {
    *condition = equals_any(pg::nth<OpExpr>(pattern, 0), pg::nth<ArrayExpr>(arrays, 0));
  } else {
    *condition = in_unnested(pattern, arrays);
    query->hasSubLinks = true;
  }
}

}  // namespace

Expr* unnested_array(const RangeTblFunction* function) {
  const auto* call = pg::try_cast<FuncExpr>(function->funcexpr);
  const bool unnests = call && call->funcid == F_UNNEST_ANYARRAY && !type_is_rowtype(call->funcresulttype);
  return unnests ? pg::nth<Expr>(call->args, 0) : nullptr;
}

void fold_long_lists(Query* query) {
  check_stack_depth();
  if (query->jointree->quals != nullptr && query->commandType != CMD_MERGE)
    fold(query, &query->jointree->quals);
  if (pg::has_subqueries(query)) pg::for_each_subquery(query, fold_long_lists);
}

}  // namespace colocate::planner
