// The functions that change a colocation group's map.
#include "colocate/catalog/store.hpp"
#include "colocate/entry/placement_call.hpp"
#include "colocate/pg/names.hpp"
#include "colocate/pg/scan.hpp"
#include "colocate/relocate/shard_plans.hpp"

namespace colocate::entry {
namespace {

using relocate::Form;
using relocate::RebalanceWish;

ShardId shard_in(Arguments arguments) { return DatumGetInt64(arguments.required(0, "shard_id")); }

std::span<const int64> number_list(Datum array) {
  if (array_contains_nulls(DatumGetArrayTypeP(array))) {
    ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("a list of shards must not contain null"));
  }
  return pg::map_to_span(pg::elements_of(array), [](Datum id) { return DatumGetInt64(id); });
}

bool balances_by_size(std::string_view strategy) {
  if (strategy == "by_disk_size" || strategy == "by_shard_count") return strategy == "by_disk_size";
  ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
          errmsg("there is no rebalance strategy \"%s\"", strategy.data()),
          errhint("Use by_disk_size or by_shard_count."));
  pg_unreachable();
}

Datum rebalance(const char* description, const RebalanceWish& wish) {
  if (const double threshold = wish.threshold.value_or(0); !(threshold >= 0 && threshold <= 1)) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("threshold must be between 0 and 1"));
  }
  relocate::perform(Form::online, description, [&] { return relocate::plan_rebalance(wish); });
  PG_RETURN_VOID();
}

// The values of a key of several columns are the elements of an array.
Token token_of(Oid relid, Arguments arguments, int position) {
  const auto columns = catalog::read_placement(relid).value().key;
  const Oid type = get_fn_expr_argtype(arguments.fcinfo->flinfo, position);
  char* given = pstrdup(pg::value_text(type, {arguments.required(position, "the tenant"), false}));
  pg::Vector<char*> texts{given};
  if (columns.size() > 1) {
    const Datum array = OidInputFunctionCall(F_ARRAY_IN, given, TEXTOID, -1);
    texts.clear();
    for (const Datum element : pg::elements_of(array)) texts.push_back(TextDatumGetCString(element));
  }
  if (texts.size() != columns.size()) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("the distribution key of \"%s\" has %zu columns", get_rel_name(relid), columns.size()),
            errhint("Give the tenant as an array, with a value for each."));
  }
  const auto key =
      pg::map_to_span(columns, [&](AttrNumber column) { return catalog::key_column(relid, column); });
  pg::Vector<NullableDatum> values;
  for (size_t i = 0; i < key.size(); ++i) {
    Oid input;
    Oid parameter;
    getTypeInputInfo(key[i].type, &input, &parameter);
    values.push_back({OidInputFunctionCall(input, texts[i], parameter, -1), false});
  }
  return catalog::KeyHasher(key).token(values.data());
}

Datum isolate(Arguments arguments, std::optional<NodeId> node) {
  const Oid relid = relocate::root_of(arguments.table());
  relocate::check_owner(relid);
  relocate::group_of(relid);
  const Token token = token_of(relid, arguments, 1);
  relocate::perform(Form::online, psprintf("isolate a tenant of %s", pg::visible_name(relid)),
                    [&] { return relocate::plan_isolate(relocate::group_of(relid), token, node); });
  PG_RETURN_INT64(relocate::group_of(relid).map.shard_of(token).id);
}

Datum move(ShardId id, NodeId target, bool pin) {
  relocate::perform(Form::online, psprintf("move shard %s to node %d", pg::to_text(id), target),
                    [&] { return relocate::plan_move(id, target, pin); });
  PG_RETURN_VOID();
}

}  // namespace

COLOCATE_HOME_FUNCTION(rebalance_table_shards) {
  const FunctionCallInfo fcinfo = arguments.fcinfo;
  check_transfer_mode(arguments, 4);
  return rebalance(
      "rebalance",
      {.table = arguments.given(0) ? arguments.table() : InvalidOid,
       .by_size = !arguments.given(6) || balances_by_size(NameStr(*PG_GETARG_NAME(6))),
       .threshold = arguments.given(1) ? std::optional(PG_GETARG_FLOAT4(1)) : std::nullopt,
       .max_moves = static_cast<size_t>(std::max(0, arguments.integer(2).value_or(PG_INT32_MAX))),
       .excluded = arguments.given(3) ? number_list(PG_GETARG_DATUM(3)) : std::span<const ShardId>{},
       .drain_only = arguments.flag(5).value_or(false)});
}

COLOCATE_HOME_FUNCTION(drain_node) {
  if (!superuser()) {
    ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE), errmsg("must be superuser to drain a node"));
  }
  check_transfer_mode(arguments, 1);
  const NodeId node = DatumGetInt32(arguments.required(0, "node_id"));
  return rebalance(psprintf("drain node %d", node), {.drained = node});
}

COLOCATE_HOME_FUNCTION(move_shard) {
  check_transfer_mode(arguments, 2);
  return move(shard_in(arguments), DatumGetInt32(arguments.required(1, "node_id")), false);
}

COLOCATE_HOME_FUNCTION(pin_shard) {
  const ShardId id = shard_in(arguments);
  return move(id, arguments.integer(1).value_or(relocate::find_shard(id).shard.owner), true);
}

COLOCATE_HOME_FUNCTION(unpin_shard) {
  const auto [group, shard] = relocate::find_shard(shard_in(arguments));
  relocate::check_group_owner(group.id);
  if (!relocate::in_dry_run()) catalog::set_pinned(group.id, {&shard.id, 1}, false);
  PG_RETURN_VOID();
}

COLOCATE_HOME_FUNCTION(split_shard) {
  const ShardId id = shard_in(arguments);
  relocate::perform(Form::online, psprintf("split shard %s", pg::to_text(id)),
                    [&] { return relocate::plan_split(id, arguments.integer(1).value_or(2)); });
  PG_RETURN_VOID();
}

COLOCATE_HOME_FUNCTION(merge_shards) {
  const std::span<const ShardId> ids = number_list(arguments.required(0, "shard_ids"));
  relocate::perform(Form::online, psprintf("merge shards %s", pg::join(ids, ", ", pg::to_text)),
                    [&] { return relocate::plan_merge(ids); });
  PG_RETURN_VOID();
}

COLOCATE_HOME_FUNCTION(restore_shards) {
  const Oid relid = arguments.table();
  relocate::check_owner(relid);
  const auto list = [&](int position, const char* name) {
    return number_list(arguments.required(position, name));
  };
  const relocate::DumpedMap map{list(1, "first_tokens"), list(2, "pinned_tokens"), list(3, "pinned_nodes")};
  relocate::perform(Form::blocking, "restore shards",
                    [&] { return relocate::plan_restore(relocate::group_of(relid), map); });
  PG_RETURN_VOID();
}

COLOCATE_HOME_FUNCTION(isolate_tenant) { return isolate(arguments, arguments.integer(2)); }

COLOCATE_HOME_FUNCTION(isolate_tenant_to_new_shard) {
  if (const char* option = arguments.string(2, "");
      *option != '\0' && pg_strcasecmp(option, "cascade") != 0) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("\"%s\" is not a cascade option", option),
            errhint("Use CASCADE, or leave it out: the tenant is always isolated in the whole group."));
  }
  check_transfer_mode(arguments, 3);
  return isolate(arguments, std::nullopt);
}

}  // namespace colocate::entry
