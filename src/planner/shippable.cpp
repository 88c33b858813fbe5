#include "colocate/planner/shippable.hpp"

#include "colocate/executor/session_functions.hpp"
#include "colocate/executor/user_code.hpp"
#include "colocate/pg/boundary.hpp"
#include "colocate/planner/placement.hpp"

namespace colocate::planner {
namespace {

bool is_built_in(Oid object) { return object < FirstNormalObjectId; }

bool is_oid_type(Oid type) {
  switch (type) {
    case OIDOID:
    case REGCLASSOID:
    case REGCOLLATIONOID:
    case REGNAMESPACEOID:
    case REGOPEROID:
    case REGOPERATOROID:
    case REGPROCOID:
    case REGPROCEDUREOID:
    case REGROLEOID:
    case REGTYPEOID: return true;
    default: return false;
  }
}

bool takes_oid(Oid function) {
  Oid* types = nullptr;
  int count = 0;
  get_func_signature(function, &types, &count);
  return std::any_of(types, types + count, is_oid_type);
}

// Such a function may read a temporary table, which only the client's own backend can see.
bool may_use_temporary_tables(Oid function) {
  Oid temporary_schema = InvalidOid;
  Oid toast_schema = InvalidOid;
  GetTempNamespaceState(&temporary_schema, &toast_schema);
  if (temporary_schema == InvalidOid) return false;
  return get_func_namespace(function) == temporary_schema ||
         (func_volatile(function) != PROVOLATILE_IMMUTABLE && executor::may_use_tables(function));
}

bool stays_on_coordinator(Oid function, void* /*context*/) {
  if (!is_built_in(function))
    return function == pg::extension_function("fire_early") || may_use_temporary_tables(function);
  if (func_volatile(function) == PROVOLATILE_IMMUTABLE) return false;
  if (executor::is_session_function(function)) return true;
  const std::string_view name = get_func_name(function);
  if (name == "random" || name == "pg_sleep" || name == "pg_column_size" || name == "pg_typeof") return false;
  if (name.starts_with("reg") && !name.starts_with("regexp")) return false;  // such values travel by name
  // What is left either depends on the arguments and settings alone, or inspects this server.
  return func_parallel(function) != PROPARALLEL_SAFE || name.starts_with("pg_") || name == "version" ||
         takes_oid(function);
}

bool is_temporary_type(Oid type) {
  if (is_built_in(type)) return false;
  HeapTuple tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));
  const bool temporary = isAnyTempNamespace(reinterpret_cast<Form_pg_type>(GETSTRUCT(tuple))->typnamespace);
  ReleaseSysCache(tuple);
  return temporary;
}

bool is_table_oid(const void* node) {
  const auto* var = pg::try_cast<Var>(node);
  return var != nullptr && var->varattno == TableOidAttributeNumber;
}

bool is_name_type(Oid type) { return type != OIDOID && is_oid_type(type); }

// Between a number and the name of an object: the numbers differ from node to node.
bool is_oid_cast(const Node* node) {
  const auto* cast = pg::try_cast<RelabelType>(node);
  if (cast == nullptr) return false;
  const bool from_name = is_name_type(exprType(pg::as_node(cast->arg)));
  return from_name != is_name_type(cast->resulttype) && (from_name || !pg::is<Const>(cast->arg));
}

bool is_oid_of_name(const void* node) {
  if (const auto* array = pg::try_cast<ArrayCoerceExpr>(node)) return is_oid_of_name(array->elemexpr);
  const auto* cast = pg::try_cast<RelabelType>(node);
  return is_table_oid(node) ||
         (cast != nullptr && cast->resulttype == OIDOID && is_name_type(exprType(pg::as_node(cast->arg))));
}

pg::Step judge(Node* node, int depth) {
  using pg::Step;
  if (is_table_name(node)) return Step::skip;
  if (is_oid_cast(node)) return Step::stop;
  if (const auto* aggregate = pg::try_cast<Aggref>(node)) {
    if (static_cast<int>(aggregate->agglevelsup) > depth) return Step::stop;
  }
  if (const auto* grouping = pg::try_cast<GroupingFunc>(node)) {
    if (static_cast<int>(grouping->agglevelsup) > depth) return Step::stop;
  }
  if (pg::is<Const>(node) || pg::is<Param>(node) || pg::is<RowExpr>(node) || pg::is<Var>(node)) {
    if (is_temporary_type(exprType(node))) return Step::stop;
  }
  if (is_table_oid(node) || pg::is<NextValueExpr>(node) || pg::is<CurrentOfExpr>(node)) return Step::stop;
  return check_functions_in_node(node, stays_on_coordinator, nullptr) ? Step::stop : Step::descend;
}

bool is_shippable_except(const void* tree, List* exempt) {
  return !pg::walk(tree, [&](Node* node, int depth) {
    if (const auto* entry = pg::try_cast<RangeTblEntry>(node)) {
      if (entry->tablesample != nullptr && is_correlated(entry->tablesample)) return pg::Step::stop;
      if (move_of(entry)) exempt = lappend(exempt, entry->subquery);
      if (entry->securityQuals != NIL) exempt = lappend(exempt, entry->securityQuals);
      return pg::Step::descend;
    }
    if (pg::is<WithCheckOption>(node) || list_member_ptr(exempt, node)) return pg::Step::skip;
    return judge(node, depth);
  });
}

}  // namespace

bool is_table_name(const Node* node) {
  const auto* cast = pg::try_cast<RelabelType>(node);
  return cast != nullptr && is_table_oid(cast->arg) && cast->resulttype == REGCLASSOID;
}

bool is_routable(const void* tree) { return is_shippable_except(tree, NIL); }

bool is_shippable(const void* tree) {
  return is_routable(tree) && !executor::calls_volatile_table_user(tree);
}

bool is_shippable_around_sublinks(const void* expression) {
  List* uncorrelated = NIL;
  pg::for_each_sublink(expression, [&](const SubLink* sublink) {
    if (!is_correlated(sublink->subselect)) uncorrelated = lappend(uncorrelated, sublink->subselect);
  });
  return is_shippable_except(expression, uncorrelated) && !executor::calls_volatile_table_user(expression);
}

bool uses_temporary_values(const Query* query, Relids entries) {
  return pg::any_of<Var>(query, [entries](const Var* var, int depth) {
    return static_cast<int>(var->varlevelsup) == depth && bms_is_member(var->varno, entries) &&
           is_temporary_type(var->vartype);
  });
}

List* node_local_oids(const void* tree) {
  List* found = NIL;
  pg::walk(tree, [&](Node* node, int) {
    List* compared = NIL;
    if (const auto* one = pg::try_cast<OpExpr>(node)) compared = one->args;
    if (const auto* any = pg::try_cast<ScalarArrayOpExpr>(node)) compared = any->args;
    if (list_length(compared) == 2 && is_oid_of_name(linitial(compared)) &&
        is_oid_of_name(lsecond(compared))) {
      found = list_concat(found, compared);
    }
    const auto* call = pg::try_cast<FuncExpr>(node);
    for (auto* argument : pg::each<Node>(call && is_built_in(call->funcid) ? call->args : NIL)) {
      if (is_oid_of_name(argument) && takes_oid(call->funcid) &&
          func_volatile(call->funcid) != PROVOLATILE_IMMUTABLE) {
        found = lappend(found, argument);
      }
    }
    return pg::Step::descend;
  });
  return found;
}

bool casts_oids(const void* tree) {
  List* harmless = node_local_oids(tree);
  return pg::walk(tree, [harmless](Node* node, int) {
    if (is_table_name(node) || list_member_ptr(harmless, node)) return pg::Step::skip;
    return is_oid_cast(node) ? pg::Step::stop : pg::Step::descend;
  });
}

bool is_coordinator_value(Node* expression) {
  const auto is_call = [](const Node* node) {
    const auto* call = pg::try_cast<FuncExpr>(node);
    return call ? is_built_in(call->funcid) && !call->funcretset &&
                      !executor::is_session_function(call->funcid)
                : pg::is<RelabelType>(node) || pg::is<CoerceViaIO>(node);
  };
  const auto varies = [&](Node* node, int) {
    const auto* param = pg::try_cast<Param>(node);
    return is_call(node) || pg::is<Const>(node) || pg::is<List>(node) || pg::is<SQLValueFunction>(node) ||
                   (param && param->paramkind == PARAM_EXTERN)
               ? pg::Step::descend
               : pg::Step::stop;
  };
  return is_call(expression) && !pg::walk(expression, varies) && !is_routable(expression) &&
         !contain_volatile_functions(expression) && !is_temporary_type(exprType(expression));
}

bool has_many_values(const RangeTblEntry* entry) {
  constexpr int kManyRows = 250;
  return list_length(entry->values_lists) > kManyRows ||
         (entry->rtekind == RTE_SUBQUERY && has_many_values(entry->subquery));
}

bool has_many_values(const Query* query) {
  for (auto* entry : pg::each<RangeTblEntry>(query->rtable)) {
    if (has_many_values(entry)) return true;
  }
  return false;
}

bool is_repeatable(const Query* query) {
  if (contain_volatile_functions(pg::as_node(query))) return false;
  // These may depend on the order of the rows, which differs between copies.
  const auto picks_by_order = [](const Query* level) {
    return level->limitCount || level->limitOffset || level->hasDistinctOn || level->hasWindowFuncs ||
           level->hasAggs;
  };
  return !pg::any_of<Query>(query, picks_by_order) &&
         !pg::any_of<RangeTblEntry>(query, [](const RangeTblEntry* entry) { return entry->tablesample; });
}

bool is_correlated(const void* tree) {
  const int own = pg::is<Query>(tree) ? 1 : 0;
  return pg::walk(tree, [own](Node* node, int depth) {
    int levels_up = -1;
    if (const auto* var = pg::try_cast<Var>(node)) levels_up = static_cast<int>(var->varlevelsup);
    if (const auto* aggregate = pg::try_cast<Aggref>(node)) {
      levels_up = static_cast<int>(aggregate->agglevelsup);
    }
    return levels_up >= depth + own ? pg::Step::stop : pg::Step::descend;
  });
}

bool uses_outer_cte(const Query* query, int levels) {
  return pg::any_of<RangeTblEntry>(query, [levels](const RangeTblEntry* entry, int depth) {
    const int beyond = static_cast<int>(entry->ctelevelsup) - depth;
    return entry->rtekind == RTE_CTE && beyond > 0 && beyond <= levels;
  });
}

}  // namespace colocate::planner
