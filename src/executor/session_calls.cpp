#include "colocate/executor/session_calls.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/executor/session_rules.hpp"
#include "colocate/pg/memory.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/remote/rows.hpp"

extern "C" {
#include "access/xlog.h"
#include "commands/sequence.h"
}

namespace colocate::executor {
namespace {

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
  if (!session_rule(function)) remote::Reader::malformed();
  const auto times = request.body.get<int>();
  List* arguments = NIL;
  while (!request.body.empty()) {
    const auto type = request.body.get<Oid>();
    arguments = lappend(arguments, constant(type, remote::get_value(request.body, type)));
  }
  const XLogRecPtr logged = XactLastRecEnd;
  remote::Writer reply;
  for (int i = 0; i < times; ++i)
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

// Calls the function `times` times where it belongs, and gives each result to `take`.
template <class Take>
void call_there(Oid function, List* arguments, int times, Take&& take) {
  const std::optional<SessionRule> rule = session_rule(function);
  if (!rule) elog(ERROR, "function %u does not belong to the session", function);
  remote::Writer request;
  request.put(function);
  request.put(times);
  for (auto* argument : pg::each<Const>(arguments)) {
    request.put(argument->consttype);
    remote::put_value(request, argument->consttype, {argument->constvalue, argument->constisnull});
  }
  remote::Call* call = remote::start(rule->place == Place::home ? kHomeNode : remote::coordinator(),
                                     kSessionFunction, rule->access, request.view());
  remote::Reader reply(call->next().value_or(""));
  for (int i = 0; i < times; ++i) take(remote::get_value(reply, result_type(function)));
  call->finish();
}

}  // namespace

Datum call_in_session(FunctionCallInfo fcinfo) {
  const Oid function = PG_GETARG_OID(0);
  List* arguments = NIL;
  for (int i = 1; i < PG_NARGS(); ++i) {
    arguments =
        lappend(arguments, constant(getBaseType(get_fn_expr_argtype(fcinfo->flinfo, i)), fcinfo->args[i]));
  }
  NullableDatum result{};
  if (uses_own_sequence(function, arguments)) {
    result = evaluate(function, arguments);
  } else {
    call_there(function, arguments, 1, [&](NullableDatum value) { result = value; });
    // The rest of this fragment must see the effect too.
    if (function == F_SET_CONFIG || function == F_SETSEED) evaluate(function, arguments);
  }
  fcinfo->isnull = result.isnull;
  return result.value;
}

Datum next_of_many(FunctionCallInfo fcinfo) {
  constexpr int64 kBatch = 8192;
  struct Drawn {
    pg::Vector<int64> values;
    size_t used;
    int64 total;
  };
  void*& state = fcinfo->flinfo->fn_extra;
  if (state == nullptr) state = pg::in_context(fcinfo->flinfo->fn_mcxt, [] { return pg::make<Drawn>(); });
  auto& drawn = *static_cast<Drawn*>(state);
  if (drawn.used == drawn.values.size()) {
    const auto count = static_cast<int>(std::clamp<int64>(PG_GETARG_INT64(2) - drawn.total, 1, kBatch));
    drawn.values.clear();
    drawn.used = 0;
    drawn.total += count;
    call_there(PG_GETARG_OID(0), pg::list_of(constant(REGCLASSOID, fcinfo->args[1])), count,
               [&](NullableDatum value) { drawn.values.push_back(DatumGetInt64(value.value)); });
  }
  PG_RETURN_INT64(drawn.values[drawn.used++]);
}

}  // namespace colocate::executor
