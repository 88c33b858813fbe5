// The planner's side of split aggregates. combine.cpp has the coordinator half's functions.
#include "colocate/executor/aggregates.hpp"

#include "colocate/pg/aggregate_definition.hpp"
#include "colocate/pg/boundary.hpp"
#include "colocate/pg/executing.hpp"
#include "colocate/pg/marks.hpp"
#include "colocate/pg/walk.hpp"
#include "colocate/remote/rows.hpp"

namespace colocate::executor {
namespace {

// A serialised state may hold its inputs' bytes, and their type's OID. array_agg puts values through their
// send function, which converts text to the client's encoding.
bool state_can_travel(const Aggref* aggregate) {
  for (const Oid type : pg::each<Oid>(aggregate->aggargtypes)) {
    if (type >= FirstUnpinnedObjectId || !remote::travels_as_is(type)) return false;
    if (aggregate->aggfnoid == F_ARRAY_AGG_ANYNONARRAY && !get_typbyval(type)) return false;
  }
  return true;
}

Aggref* call_of(const char* name, Oid result_type, List* arguments) {
  auto* call = pg::make_node<Aggref>();
  call->aggfnoid = pg::extension_function(name);
  call->aggtype = result_type;
  call->aggkind = AGGKIND_NORMAL;
  call->aggno = call->aggtransno = -1;
  call->location = pg::kPlannedAggregate;
  for (auto* argument : pg::each<Expr>(arguments)) {
    const auto position = static_cast<AttrNumber>(list_length(call->args) + 1);
    call->args = lappend(call->args, makeTargetEntry(argument, position, nullptr, false));
    call->aggargtypes = lappend_oid(call->aggargtypes, exprType(pg::as_node(argument)));
  }
  return call;
}

AggSplit stopping_at_state(AggSplit split) {
  return static_cast<AggSplit>(split | AGGSPLITOP_SKIPFINAL | AGGSPLITOP_SERIALIZE);
}

}  // namespace

bool can_split(const Aggref* aggregate) {
  const pg::AggregateDefinition definition(aggregate->aggfnoid, aggregate->aggargtypes);
  if (aggregate->aggkind != AGGKIND_NORMAL || !OidIsValid(definition.row.aggcombinefn)) return false;
  if (list_length(aggregate->aggargtypes) > FUNC_MAX_ARGS - 3) return false;
  // The planner may answer an aggregate with a sort operator from an index, which gives no state.
  if (OidIsValid(definition.row.aggsortop) && OidIsValid(definition.row.aggfinalfn)) return false;
  if (definition.state_type != INTERNALOID) {
    return aggregate->aggfnoid < FirstNormalObjectId || has_neutral_start(aggregate);
  }
  return OidIsValid(definition.row.aggserialfn) && OidIsValid(definition.row.aggdeserialfn) &&
         state_can_travel(aggregate);
}

Aggref* partial_aggregate(const Aggref* aggregate) {
  const Oid state_type = pg::AggregateDefinition(aggregate->aggfnoid, aggregate->aggargtypes).state_type;
  Aggref* partial = pg::copy(aggregate);
  partial->aggtype = state_type == INTERNALOID ? BYTEAOID : state_type;
  partial->aggcollid = get_typcollation(partial->aggtype);
  if (OidIsValid(partial->aggcollid) && OidIsValid(aggregate->inputcollid)) {
    partial->aggcollid = aggregate->inputcollid;
  }
  partial->location = pg::kPartialAggregate;
  return partial;
}

// colocate.combine(aggregate, state, NULL::type, ...). The nulls give the original's argument types.
Aggref* combining_aggregate(const Aggref* aggregate, Expr* state) {
  List* arguments = pg::list_of(makeConst(REGPROCEDUREOID, -1, InvalidOid, sizeof(Oid),
                                          ObjectIdGetDatum(aggregate->aggfnoid), false, true),
                                state);
  for (const Oid type : pg::each<Oid>(aggregate->aggargtypes)) {
    arguments = lappend(arguments, makeNullConst(type, -1, InvalidOid));
  }
  Aggref* call = call_of("combine", aggregate->aggtype, arguments);
  call->aggcollid = aggregate->aggcollid;
  call->inputcollid = aggregate->inputcollid;
  return call;
}

void finish_partial_aggregates(PlannedStmt* plan) {
  pg::for_each_plan<Agg>(plan, [](Agg* node) {
    pg::for_each<Aggref>(pg::list_of(node->plan.targetlist, node->plan.qual), [&](Aggref* aggregate) {
      if (aggregate->location != pg::kPartialAggregate) return;
      aggregate->aggsplit = stopping_at_state(aggregate->aggsplit);
      node->aggsplit = stopping_at_state(node->aggsplit);
    });
  });
}

// One row-valued argument, since a call takes at most a hundred.
Aggref* collecting_aggregate(List* columns) {
  auto* row = pg::make_node<RowExpr>();
  row->args = columns;
  row->row_typeid = RECORDOID;
  row->row_format = COERCE_EXPLICIT_CALL;
  row->location = -1;
  for (int i = 1; i <= list_length(columns); ++i)
    row->colnames = lappend(row->colnames, makeString(psprintf("f%d", i)));
  return call_of("collect", INT8OID, pg::list_of(row));
}

const Aggref* planned_call(FunctionCallInfo fcinfo) {
  const Aggref* call = AggGetAggref(fcinfo);
  if (call == nullptr || call->location != pg::kPlannedAggregate) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("colocate.combine and colocate.collect cannot be called from SQL"),
            errdetail("They are steps of distributed plans."));
  }
  return call;
}

}  // namespace colocate::executor
