#include "colocate/executor/session_functions.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/executor/sizes.hpp"
#include "colocate/pg/boundary.hpp"
#include "colocate/pg/memory.hpp"
#include "colocate/pg/walk.hpp"
#include "colocate/pg/writing.hpp"
#include "colocate/remote/call.hpp"
#include "colocate/remote/portable_tree.hpp"
#include "colocate/remote/rows.hpp"

extern "C" {
#include "access/xlog.h"
#include "catalog/pg_language.h"
#include "commands/sequence.h"
#include "utils/fmgrtab.h"
#include "utils/formatting.h"
}

namespace colocate::executor {
namespace {

using remote::Access;

// A session has one backend on the home node, which therefore remembers its currval and holds its locks.
enum class Place : uint8 { home, client };

struct Rule {
  Place place;
  Access access;
};

// Stands for nextval without the check of privileges, as identity columns use it.
constexpr Oid kNextIdentity = InvalidOid;

bool names_a_sequence(Oid function) {
  return function == kNextIdentity || function == F_NEXTVAL || function == F_CURRVAL ||
         function == F_SETVAL_REGCLASS_INT8 || function == F_SETVAL_REGCLASS_INT8_BOOL ||
         function == F_PG_SEQUENCE_LAST_VALUE;
}

std::optional<Rule> rule_for(Oid function) {
  if (names_a_sequence(function)) return Rule{Place::home, Access::read};
  switch (function) {
    case F_LASTVAL:
    case F_PG_ADVISORY_LOCK_INT8:
    case F_PG_ADVISORY_LOCK_INT4_INT4:
    case F_PG_ADVISORY_LOCK_SHARED_INT8:
    case F_PG_ADVISORY_LOCK_SHARED_INT4_INT4:
    case F_PG_TRY_ADVISORY_LOCK_INT8:
    case F_PG_TRY_ADVISORY_LOCK_INT4_INT4:
    case F_PG_TRY_ADVISORY_LOCK_SHARED_INT8:
    case F_PG_TRY_ADVISORY_LOCK_SHARED_INT4_INT4:
    case F_PG_ADVISORY_UNLOCK_INT8:
    case F_PG_ADVISORY_UNLOCK_INT4_INT4:
    case F_PG_ADVISORY_UNLOCK_SHARED_INT8:
    case F_PG_ADVISORY_UNLOCK_SHARED_INT4_INT4:
    case F_PG_ADVISORY_UNLOCK_ALL: return Rule{Place::home, Access::read};
    // These locks must outlast the commit of the rows that they protect.
    case F_PG_ADVISORY_XACT_LOCK_INT8:
    case F_PG_ADVISORY_XACT_LOCK_INT4_INT4:
    case F_PG_ADVISORY_XACT_LOCK_SHARED_INT8:
    case F_PG_ADVISORY_XACT_LOCK_SHARED_INT4_INT4:
    case F_PG_TRY_ADVISORY_XACT_LOCK_INT8:
    case F_PG_TRY_ADVISORY_XACT_LOCK_INT4_INT4:
    case F_PG_TRY_ADVISORY_XACT_LOCK_SHARED_INT8:
    case F_PG_TRY_ADVISORY_XACT_LOCK_SHARED_INT4_INT4: return Rule{Place::home, Access::keep};
    case F_LO_CREAT:
    case F_LO_CREATE:
    case F_LO_FROM_BYTEA:
    case F_LO_PUT:
    case F_LO_UNLINK:
    case F_LO_GET_OID:
    case F_LO_GET_OID_INT8_INT4:
    case F_PG_NOTIFY:
    case F_SET_CONFIG:
    case F_TXID_CURRENT:
    case F_PG_CURRENT_XACT_ID: return Rule{Place::client, Access::write};
    case F_TXID_CURRENT_IF_ASSIGNED:
    case F_TXID_CURRENT_SNAPSHOT:
    case F_TXID_STATUS:
    case F_PG_CURRENT_XACT_ID_IF_ASSIGNED:
    case F_PG_CURRENT_SNAPSHOT:
    case F_PG_XACT_STATUS:
    case F_PG_BACKEND_PID:
    case F_PG_MY_TEMP_SCHEMA:
    case F_PG_POSTMASTER_START_TIME:
    case F_CURRENT_QUERY:
    case F_INET_CLIENT_ADDR:
    case F_INET_CLIENT_PORT:
    case F_INET_SERVER_ADDR:
    case F_INET_SERVER_PORT:
    case F_SETSEED: return Rule{Place::client, Access::read};
    default: return std::nullopt;
  }
}

bool is_here(Place place) {
  return place == Place::home ? catalog::this_node() == kHomeNode : !remote::serving();
}

bool needs_binding(Oid function) {
  if (const std::optional<Rule> rule = rule_for(function)) return !is_here(rule->place);
  // A node that serves another measures only its own part of a table.
  return is_size_function(function) && !remote::serving();
}

bool needs_binding(const Node* node) {
  if (pg::is<NextValueExpr>(node)) return needs_binding(kNextIdentity);
  const auto* call = pg::try_cast<FuncExpr>(node);
  return call && needs_binding(call->funcid);
}

bool contains_unbound_call(const void* tree) {
  return pg::walk(tree,
                  [](Node* node, int) { return needs_binding(node) ? pg::Step::stop : pg::Step::descend; });
}

Const* oid_constant(Oid type, Oid value) {
  return makeConst(type, -1, InvalidOid, sizeof(Oid), ObjectIdGetDatum(value), false, true);
}

Node* stand_in(Oid function, List* arguments, Oid type, Oid collation) {
  return pg::as_node(makeFuncExpr(pg::extension_function("call_in_session"), type,
                                  lcons(oid_constant(REGPROCOID, function), arguments), collation, InvalidOid,
                                  COERCE_EXPLICIT_CALL));
}

template <class Tree>
Tree* bind(Tree* tree) {
  if (catalog::nodes().size() == 1 || !contains_unbound_call(tree)) return tree;
  return pg::mutate(tree, [](Node* node, int) -> Node* {
    if (!needs_binding(node)) return nullptr;
    if (const auto* identity = pg::try_cast<NextValueExpr>(node)) {
      Node* next = stand_in(kNextIdentity, pg::list_of(oid_constant(REGCLASSOID, identity->seqid)), INT8OID,
                            InvalidOid);
      return coerce_to_target_type(nullptr, next, INT8OID, identity->typeId, -1, COERCION_ASSIGNMENT,
                                   COERCE_IMPLICIT_CAST, -1);
    }
    const auto* call = pg::node_cast<FuncExpr>(node);
    List* arguments = list_copy(bind(call->args));
    if (const Oid whole_size = whole_size_function(call->funcid); OidIsValid(whole_size)) {
      return pg::as_node(
          makeFuncExpr(whole_size, INT8OID, arguments, InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL));
    }
    return stand_in(call->funcid, arguments, call->funcresulttype, call->funccollid);
  });
}

// Goes through the expression machinery for its checks of privileges and of NULL arguments.
NullableDatum evaluate(Oid function, List* arguments) {
  if (function == kNextIdentity) {
    const Oid sequence = DatumGetObjectId(pg::nth<Const>(arguments, 0)->constvalue);
    return {Int64GetDatum(nextval_internal(sequence, false)), false};
  }
  FuncExpr* call = makeFuncExpr(function, get_func_rettype(function), arguments, InvalidOid, InvalidOid,
                                COERCE_EXPLICIT_CALL);
  ExprContext context{};
  NullableDatum result;
  result.value = ExecEvalExpr(ExecInitExpr(pg::as_expr(call), nullptr), &context, &result.isnull);
  return result;
}

Const* constant(Oid type, NullableDatum value) {
  int16 length = 0;
  bool by_value = false;
  get_typlenbyval(type, &length, &by_value);
  return makeConst(type, -1, InvalidOid, length, value.value, value.isnull, by_value);
}

Oid result_type(Oid function) { return function == kNextIdentity ? INT8OID : get_func_rettype(function); }

// Built-in functions and types have the same OIDs on every node.
void serve_session_function(remote::Request& request) {
  const auto function = request.body.get<Oid>();
  if (!rule_for(function)) remote::Reader::malformed();
  List* arguments = NIL;
  while (!request.body.empty()) {
    const auto type = request.body.get<Oid>();
    arguments = lappend(arguments, constant(type, remote::get_value(request.body, type)));
  }
  const XLogRecPtr logged = XactLastRecEnd;
  remote::Writer reply;
  remote::put_value(reply, result_type(function), evaluate(function, arguments));
  // Another node may commit the value without this one, so a crash here must not hand it out again.
  if (names_a_sequence(function) && XactLastRecEnd != logged) XLogFlush(XactLastRecEnd);
  request.reply(reply.view());
}

const remote::Service kSessionFunction("session function", serve_session_function);

// Whether the session's latest nextval was on a sequence of this node, such as a temporary one.
bool last_sequence_is_here = false;

bool uses_own_sequence(Oid function, List* arguments) {
  if (function == F_LASTVAL) return last_sequence_is_here;
  if (!names_a_sequence(function)) return false;
  const auto* sequence = pg::nth<Const>(arguments, 0);
  if (sequence->constisnull) return true;
  const Oid relid = DatumGetObjectId(sequence->constvalue);
  // PostgreSQL's own error for what is no sequence comes from here too.
  const bool here =
      get_rel_relkind(relid) != RELKIND_SEQUENCE || catalog::table(relid).kind == catalog::TableKind::session;
  if (function == F_NEXTVAL || function == kNextIdentity) last_sequence_is_here = here;
  return here;
}

// Each node keeps its own copy, with its own transaction ids.
bool writes_metadata(const Query* query) {
  return query->resultRelation > 0 &&
         get_rel_namespace(pg::target_of(query)) == get_namespace_oid("colocate", true);
}

struct NamedFunction {
  Oid id;
  const char* name;
};

const pg::Vector<NamedFunction>& bindable_functions() {
  static const pg::Vector<NamedFunction>* functions = nullptr;
  if (functions) return *functions;
  functions = pg::in_context(TopMemoryContext, [] {
    auto* found = pg::make<pg::Vector<NamedFunction>>();
    for (const FmgrBuiltin& builtin : std::span(fmgr_builtins, fmgr_nbuiltins)) {
      if (!rule_for(builtin.foid) && !is_size_function(builtin.foid)) continue;
      found->push_back({builtin.foid, get_func_name(builtin.foid)});
    }
    return found;
  });
  return *functions;
}

// Judges by the text, so it errs towards yes.
bool may_contain_unbound_call(const char* source) {
  const char* text = asc_tolower(source, strlen(source));
  return std::any_of(bindable_functions().begin(), bindable_functions().end(),
                     [&](const NamedFunction& function) {
                       return needs_binding(function.id) && strstr(text, function.name) != nullptr;
                     });
}

}  // namespace

bool is_session_function(Oid function) { return function != kNextIdentity && rule_for(function).has_value(); }

Query* bind_session_functions(Query* query) {
  Query* bound = bind(query);
  return bound != query && writes_metadata(query) ? query : bound;
}

Expr* bind_session_functions(Expr* expression) { return bind(expression); }

Datum call_in_session(FunctionCallInfo fcinfo) {
  const Oid function = PG_GETARG_OID(0);
  const std::optional<Rule> rule = rule_for(function);
  if (!rule) elog(ERROR, "function %u does not belong to the session", function);
  List* arguments = NIL;
  for (int i = 1; i < PG_NARGS(); ++i) {
    arguments =
        lappend(arguments, constant(getBaseType(get_fn_expr_argtype(fcinfo->flinfo, i)), fcinfo->args[i]));
  }

  NullableDatum result;
  if (uses_own_sequence(function, arguments)) {
    result = evaluate(function, arguments);
  } else {
    remote::Writer request;
    request.put(function);
    for (auto* argument : pg::each<Const>(arguments)) {
      request.put(argument->consttype);
      remote::put_value(request, argument->consttype, {argument->constvalue, argument->constisnull});
    }
    remote::Call* call = remote::start(rule->place == Place::home ? kHomeNode : remote::coordinator(),
                                       kSessionFunction, rule->access, request.view());
    remote::Reader reply(call->next().value_or(""));
    result = remote::get_value(reply, result_type(function));
    call->finish();
    // The rest of this fragment must see the effect too.
    if (function == F_SET_CONFIG || function == F_SETSEED) evaluate(function, arguments);
  }
  fcinfo->isnull = result.isnull;
  return result.value;
}

bool must_not_inline(Oid function) {
  if (function < FirstNormalObjectId || !catalog::active() || catalog::nodes().size() == 1) return false;
  HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
  if (!row) return false;
  bool found = false;
  if (reinterpret_cast<Form_pg_proc>(GETSTRUCT(row))->prolang == SQLlanguageId) {
    bool is_null = false;
    const Datum body = SysCacheGetAttr(PROCOID, row, Anum_pg_proc_prosqlbody, &is_null);
    found = is_null ? may_contain_unbound_call(
                          TextDatumGetCString(SysCacheGetAttr(PROCOID, row, Anum_pg_proc_prosrc, &is_null)))
                    : contains_unbound_call(stringToNode(TextDatumGetCString(body)));
  }
  ReleaseSysCache(row);
  return found;
}

}  // namespace colocate::executor
