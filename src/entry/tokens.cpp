// The functions that tell where a key belongs.
#include "colocate/catalog/token.hpp"
#include "colocate/entry/arguments.hpp"
#include "colocate/pg/boundary.hpp"
#include "colocate/pg/memory.hpp"
#include "colocate/pg/names.hpp"

namespace colocate::entry {
namespace {

const catalog::Table& table_argument(FunctionCallInfo fcinfo) {
  const catalog::Table& table = catalog::table(Arguments{fcinfo}.table());
  if (table.kind == catalog::TableKind::session) {
    ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
            errmsg("%s is not a table of the cluster", pg::visible_name(table.relid)));
  }
  return table;
}

uint32 hash_of(const catalog::KeyColumn& column, Oid type, NullableDatum value) {
  const catalog::ColumnHasher* hasher =
      type == UNKNOWNOID ? nullptr : catalog::ColumnHasher::find(column, type);
  if (hasher != nullptr) return hasher->hash(value);
  if (!value.isnull) {
    Oid input;
    Oid parameter;
    getTypeInputInfo(column.type, &input, &parameter);
    value.value = OidInputFunctionCall(input, const_cast<char*>(pg::value_text(type, value)), parameter, -1);
  }
  return catalog::ColumnHasher::find(column, column.type)->hash(value);
}

Token token_of(const catalog::Table& table, FunctionCallInfo fcinfo) {
  if (!table.key.empty() &&
      (std::ssize(table.key) != PG_NARGS() - 1 || get_fn_expr_variadic(fcinfo->flinfo))) {
    const char* columns = pg::join(
        table.key, ", ", [&](const auto& column) { return get_attname(table.relid, column.attnum, false); });
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("wrong number of key values for table \"%s\"", get_rel_name(table.relid)),
            errhint("Give one value for each of (%s).", columns));
  }
  pg::Vector<uint32> hashes;
  for (int i = 1; const catalog::KeyColumn& column : table.key) {
    hashes.push_back(hash_of(column, get_fn_expr_argtype(fcinfo->flinfo, i), fcinfo->args[i]));
    ++i;
  }
  return catalog::combine_hashes(hashes);
}

const core::Shard& shard_of(FunctionCallInfo fcinfo) {
  const catalog::Table& table = table_argument(fcinfo);
  return table.group->map.shard_of(token_of(table, fcinfo));
}

}  // namespace

COLOCATE_FUNCTION(token_for) { PG_RETURN_INT64(token_of(table_argument(fcinfo), fcinfo)); }

COLOCATE_FUNCTION(node_for) { PG_RETURN_INT32(shard_of(fcinfo).owner); }

COLOCATE_FUNCTION(shard_for) { PG_RETURN_INT64(shard_of(fcinfo).id); }

}  // namespace colocate::entry
