#include "colocate/entry/placement_call.hpp"

#include "colocate/pg/names.hpp"
#include "colocate/relocate/operation.hpp"

namespace colocate::entry {
namespace {

const char* call_text(FunctionCallInfo fcinfo) {
  pg::Vector<int> positions(PG_NARGS());
  std::iota(positions.begin(), positions.end(), 0);
  const char* arguments = pg::join(positions, ", ", [&](int i) {
    const Oid type = get_fn_expr_argtype(fcinfo->flinfo, i);
    return psprintf("%s::%s",
                    PG_ARGISNULL(i) ? "NULL" : quote_literal_cstr(pg::value_text(type, fcinfo->args[i])),
                    format_type_extended(type, -1, FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY));
  });
  const Oid function = fcinfo->flinfo->fn_oid;
  return psprintf(
      "SELECT %s(%s)",
      quote_qualified_identifier(get_namespace_name(get_func_namespace(function)), get_func_name(function)),
      arguments);
}

}  // namespace

Datum run_on_home(FunctionCallInfo fcinfo, Datum (*body)(Arguments)) {
  if (catalog::this_node() == kHomeNode || relocate::in_dry_run()) return body({fcinfo});
  const char* result = relocate::select_on_home(call_text(fcinfo));
  if (result == nullptr) PG_RETURN_NULL();
  Oid input;
  Oid parameter;
  getTypeInputInfo(get_func_rettype(fcinfo->flinfo->fn_oid), &input, &parameter);
  return OidInputFunctionCall(input, const_cast<char*>(result), parameter, -1);
}

void check_transfer_mode(Arguments arguments, int position) {
  const std::string_view mode = arguments.string(position, "auto");
  if (mode == "auto" || mode == "force_logical" || mode == "block_writes") return;
  ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
          errmsg("\"%s\" is not a shard transfer mode", mode.data()),
          errhint("Use auto, force_logical or block_writes."));
}

}  // namespace colocate::entry
