#include "colocate/pg/function_calls.hpp"

#include "colocate/pg/memory.hpp"
#include "colocate/pg/walk.hpp"
#include "colocate/pg/writing.hpp"

namespace colocate::pg {
namespace {

using Test = std::function<bool(Oid)>;

bool any_part(Oid function, const Test& test) {
  HeapTuple row = function < FirstNormalObjectId ? nullptr : SearchSysCache1(AGGFNOID, function);
  if (row == nullptr) return false;
  const auto* aggregate = reinterpret_cast<Form_pg_aggregate>(GETSTRUCT(row));
  const std::array parts{aggregate->aggtransfn, aggregate->aggfinalfn, aggregate->aggmtransfn,
                         aggregate->aggminvtransfn, aggregate->aggmfinalfn};
  ReleaseSysCache(row);
  return std::any_of(parts.begin(), parts.end(), [&](Oid part) { return OidIsValid(part) && test(part); });
}

bool any_check(Oid domain, const Test& test) {
  check_stack_depth();
  auto* checks = make<DomainConstraintRef>();
  InitDomainConstraintRef(domain, checks, CurrentMemoryContext, false);
  for (const auto* check : each<DomainConstraintState>(checks->constraints)) {
    if (any_call(check->check_expr, test)) return true;
  }
  return false;
}

}  // namespace

bool any_call(const void* tree, const Test& test) {
  const auto matches = [](Oid function, void* context) {
    return (*static_cast<const Test*>(context))(function);
  };
  return walk(tree, [&](Node* node, int) {
    bool found = check_functions_in_node(node, matches, const_cast<Test*>(&test));
    if (const auto* aggregate = try_cast<Aggref>(node)) found = found || any_part(aggregate->aggfnoid, test);
    if (const auto* window = try_cast<WindowFunc>(node)) found = found || any_part(window->winfnoid, test);
    if (const auto* cast = try_cast<CoerceToDomain>(node)) found = found || any_check(cast->resulttype, test);
    return found ? Step::stop : Step::descend;
  });
}

List* conditions_of(Oid table) {
  List* conditions = NIL;
  for_each_member(table, [&](Relation member) {
    const TupleConstr* constraints = RelationGetDescr(member)->constr;
    for (int i = 0; constraints != nullptr && i < constraints->num_check; ++i)
      conditions = lappend(conditions, stringToNode(constraints->check[i].ccbin));
    for (const Trigger& trigger : triggers_of(member->trigdesc)) {
      if (trigger.tgqual != nullptr) conditions = lappend(conditions, stringToNode(trigger.tgqual));
    }
  });
  return conditions;
}

}  // namespace colocate::pg
