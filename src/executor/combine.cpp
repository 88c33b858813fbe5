// colocate.combine, the coordinator half of a split aggregate. It calls the original's deserialise, combine
// and final functions by the rules of a Finalize Aggregate node.
#include "colocate/executor/aggregates.hpp"
#include "colocate/pg/aggregate_definition.hpp"

namespace colocate::executor {
namespace {

// One of the original's functions, called in our aggregate's context.
class SupportFunction {
 public:
  void set_up(Oid function, Expr* expression, int argument_count, Node* caller, Oid collation) {
    fmgr_info(function, &info_);
    fmgr_info_set_expr(pg::as_node(expression), &info_);
    call_ = static_cast<FunctionCallInfo>(palloc0(SizeForFunctionCallInfo(std::max(argument_count, 2))));
    InitFunctionCallInfoData(*call_, &info_, argument_count, collation, caller, nullptr);
    for (int i = 0; i < argument_count; ++i) call_->args[i].isnull = true;
  }

  bool exists() const { return call_ != nullptr; }
  bool is_strict() const { return info_.fn_strict; }

  // Any further arguments are null.
  NullableDatum operator()(NullableDatum first, NullableDatum second) const {
    call_->args[0] = first;
    call_->args[1] = second;
    const auto is_null = [](NullableDatum argument) { return argument.isnull; };
    if (is_strict() && std::any_of(&call_->args[0], &call_->args[call_->nargs], is_null)) return {0, true};
    call_->isnull = false;
    const Datum result = FunctionCallInvoke(call_);
    return {result, call_->isnull};
  }

 private:
  FmgrInfo info_{};
  FunctionCallInfo call_ = nullptr;
};

struct State {
  NullableDatum value;
  bool awaits_first;  // a strict combine function takes the first input as its state
};

class Combiner {
 public:
  static const Combiner& of(FunctionCallInfo fcinfo) {
    void*& cached = fcinfo->flinfo->fn_extra;
    if (cached == nullptr) {
      cached = pg::in_context(fcinfo->flinfo->fn_mcxt, [&] {
        Aggref original = *planned_call(fcinfo);
        const auto* name = pg::node_cast<Const>(pg::nth<TargetEntry>(original.args, 0)->expr);
        original.aggfnoid = DatumGetObjectId(name->constvalue);
        original.aggargtypes = list_copy_tail(original.aggargtypes, 2);
        return pg::make<Combiner>(&original, fcinfo->context);
      });
    }
    return *static_cast<Combiner*>(cached);
  }

  // `caller` is the executor node in whose memory the states live.
  Combiner(const Aggref* call, Node* caller) {
    pg::AggregateDefinition definition(call->aggfnoid, call->aggargtypes);
    const FormData_pg_aggregate& row = definition.row;
    Oid state_type = definition.state_type;
    get_typlenbyval(state_type, &state_length_, &state_by_value_);
    if (definition.initial_state != nullptr) {
      Oid input = InvalidOid;
      Oid input_parameter = InvalidOid;
      getTypeInputInfo(state_type, &input, &input_parameter);
      initial_ = {OidInputFunctionCall(input, definition.initial_state, input_parameter, -1), false};
    }

    Expr* expression = nullptr;
    build_aggregate_transfn_expr(&state_type, 1, 0, false, state_type, call->inputcollid, row.aggcombinefn,
                                 InvalidOid, &expression, nullptr);
    combine_.set_up(row.aggcombinefn, expression, 2, caller, call->inputcollid);
    if (state_type == INTERNALOID) {
      build_aggregate_deserialfn_expr(row.aggdeserialfn, &expression);
      deserialise_.set_up(row.aggdeserialfn, expression, 2, caller, InvalidOid);
    }
    if (OidIsValid(row.aggfinalfn)) {
      const int count = 1 + (row.aggfinalextra ? static_cast<int>(definition.types.size()) : 0);
      build_aggregate_finalfn_expr(definition.types.data(), count, state_type, call->aggtype,
                                   call->inputcollid, row.aggfinalfn, &expression);
      final_.set_up(row.aggfinalfn, expression, count, caller, call->inputcollid);
    }
  }

  State* start(MemoryContext group) const {
    return pg::in_context(group, [&] { return pg::make<State>(copy(initial_), initial_.isnull); });
  }

  void add(State& state, NullableDatum input, MemoryContext group) const {
    if (deserialise_.exists()) input = deserialise_(input, {0, false});
    if (combine_.is_strict() && input.isnull) return;
    const bool adopt = std::exchange(state.awaits_first, false) && combine_.is_strict();
    const NullableDatum next = adopt ? input : combine_(state.value, input);
    if (state_by_value_ || (next.value == state.value.value && next.isnull == state.value.isnull)) {
      state.value = next;
      return;
    }
    const NullableDatum old = std::exchange(state.value, pg::in_context(group, [&] { return copy(next); }));
    if (!old.isnull) pfree(DatumGetPointer(old.value));
  }

  NullableDatum result(const State& state) const {
    return final_.exists() ? final_(state.value, {0, true}) : state.value;
  }

  bool combines_initial_state_to_itself() const {
    if (initial_.isnull) return true;
    const NullableDatum twice = combine_(copy(initial_), copy(initial_));
    return !twice.isnull && datum_image_eq(twice.value, initial_.value, state_by_value_, state_length_);
  }

 private:
  NullableDatum copy(NullableDatum value) const {
    return {value.isnull ? 0 : datumCopy(value.value, state_by_value_, state_length_), value.isnull};
  }

  SupportFunction deserialise_;
  SupportFunction combine_;
  SupportFunction final_;
  NullableDatum initial_{0, true};
  int16 state_length_ = 0;
  bool state_by_value_ = false;
};

MemoryContext group_memory(FunctionCallInfo fcinfo) {
  MemoryContext memory = nullptr;
  AggCheckCallContext(fcinfo, &memory);
  return memory;
}

State* state_of(FunctionCallInfo fcinfo, const Combiner& combiner) {
  return PG_ARGISNULL(0) ? combiner.start(group_memory(fcinfo))
                         : reinterpret_cast<State*>(PG_GETARG_POINTER(0));
}

}  // namespace

bool has_neutral_start(const Aggref* aggregate) {
  // Combine functions ask their caller for the group's memory, and a window is the simplest that has some.
  WindowAggState caller{};
  NodeSetTag(&caller, T_WindowAggState);
  caller.curaggcontext = CurrentMemoryContext;
  return Combiner(aggregate, pg::as_node(&caller)).combines_initial_state_to_itself();
}

Datum combine_state(FunctionCallInfo fcinfo) {
  const Combiner& combiner = Combiner::of(fcinfo);
  State* state = state_of(fcinfo, combiner);
  combiner.add(*state, fcinfo->args[2], group_memory(fcinfo));
  PG_RETURN_POINTER(state);
}

Datum combine_result(FunctionCallInfo fcinfo) {
  const Combiner& combiner = Combiner::of(fcinfo);
  const NullableDatum result = combiner.result(*state_of(fcinfo, combiner));
  fcinfo->isnull = result.isnull;
  return result.value;
}

}  // namespace colocate::executor
