#include "colocate/executor/procedure_call.hpp"

#include "colocate/catalog/routed_functions.hpp"
#include "colocate/catalog/token.hpp"
#include "colocate/pg/function_source.hpp"
#include "colocate/pg/memory.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/remote/portable_tree.hpp"
#include "colocate/remote/rows.hpp"
#include "colocate/txn/statement.hpp"

namespace colocate::executor {
namespace {

// Sends the row of output arguments as one reply.
struct Replier {
  DestReceiver receiver;
  remote::Request* request;

  static bool receive(TupleTableSlot* row, DestReceiver* self) {
    slot_getallattrs(row);
    remote::Writer out;
    for (int i = 0; i < row->tts_tupleDescriptor->natts; ++i) {
      remote::put_value(out, TupleDescAttr(row->tts_tupleDescriptor, i)->atttypid,
                        {row->tts_values[i], row->tts_isnull[i]});
    }
    reinterpret_cast<Replier*>(self)->request->reply(out.view());
    return true;
  }
};

const remote::Service kCallProcedure("executor.call_procedure", [](remote::Request& request) {
  auto* call = makeNode(CallStmt);
  call->funcexpr = pg::node_cast<FuncExpr>(remote::get_tree(request.body));
  txn::join_statement(NIL);
  Replier replier{*None_Receiver, &request};
  replier.receiver.receiveSlot = Replier::receive;
  ExecuteCallStmt(call, nullptr, true, &replier.receiver);
});

// Only the client's own backend can end the client's transaction.
bool may_end_transaction(Oid procedure) {
  const auto source = pg::source_of(procedure);
  return !source || pg::any_word(source->text, [](std::string_view word) {
    return word == "commit" || word == "rollback" || word == "call";
  });
}

void send_outputs(CallStmt* call, std::string_view reply, DestReceiver* client) {
  TupleDesc columns = CallStmtResultDesc(call);
  TupOutputState* output = begin_tup_output_tupdesc(client, columns, &TTSOpsVirtual);
  pg::Vector<Datum> values;
  auto* nulls = static_cast<bool*>(palloc(columns->natts));
  remote::Reader in(reply);
  for (int i = 0; i < columns->natts; ++i) {
    const NullableDatum value = remote::get_value(in, TupleDescAttr(columns, i)->atttypid);
    values.push_back(value.value);
    nulls[i] = value.isnull;
  }
  do_tup_output(output, values.data(), nulls);
  end_tup_output(output);
}

}  // namespace

FuncExpr* with_values(const FuncExpr* call, ParamListInfo parameters) {
  EState* state = CreateExecutorState();
  state->es_param_list_info = parameters;
  FuncExpr* bound = pg::shallow_copy(call);
  bound->args = NIL;
  for (Node* argument : pg::each<Node>(call->args)) {
    bool is_null;
    const Datum value = ExecEvalExprSwitchContext(ExecPrepareExpr(pg::as_expr(argument), state),
                                                  GetPerTupleExprContext(state), &is_null);
    int16 length;
    bool by_value;
    get_typlenbyval(exprType(argument), &length, &by_value);
    bound->args = lappend(bound->args,
                          makeConst(exprType(argument), exprTypmod(argument), exprCollation(argument), length,
                                    is_null ? 0 : datumCopy(value, by_value, length), is_null, by_value));
  }
  FreeExecutorState(state);
  return bound;
}

bool run_routed_call(const CallStmt* call, ParamListInfo parameters, ProcessUtilityContext context,
                     DestReceiver* client) {
  const Oid procedure = call->funcexpr->funcid;
  const auto route = remote::serving() ? std::nullopt : catalog::function_route(procedure);
  const bool atomic =
      context == PROCESS_UTILITY_QUERY || context == PROCESS_UTILITY_SUBCOMMAND || IsTransactionBlock();
  if (!route || (!atomic && may_end_transaction(procedure))) return false;

  PushActiveSnapshot(atomic ? GetActiveSnapshot() : GetTransactionSnapshot());
  auto* bound = makeNode(CallStmt);
  *bound = *call;
  bound->funcexpr = with_values(call->funcexpr, parameters);
  const auto* key = pg::nth<Const>(bound->funcexpr->args, route->argument);
  const uint32 hash = catalog::ColumnHasher::find(route->table->key.front(), key->consttype)
                          ->hash({key->constvalue, key->constisnull});
  const NodeId owner = route->table->group->map.owner_of(catalog::combine_hashes({&hash, 1}));
  if (owner == catalog::this_node()) {
    ExecuteCallStmt(bound, nullptr, true, client);
  } else {
    remote::Writer request;
    remote::put_tree(request, bound->funcexpr);
    const bool alone = context == PROCESS_UTILITY_TOPLEVEL &&
                       !contain_volatile_functions(pg::as_node(call->funcexpr->args)) &&
                       txn::statement_is_whole_transaction();
    remote::Call* running =
        txn::Statement::begin(GetActiveSnapshot(), nullptr, {{&owner, 1}, NIL, false, true})
            ->start(owner, kCallProcedure, alone ? remote::Access::lone_write : remote::Access::write,
                    request.view());
    while (const auto reply = running->next()) send_outputs(bound, *reply, client);
  }
  PopActiveSnapshot();
  return true;
}

}  // namespace colocate::executor
