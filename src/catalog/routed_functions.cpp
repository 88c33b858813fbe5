#include "colocate/catalog/routed_functions.hpp"

#include "colocate/catalog/rows.hpp"
#include "colocate/catalog/token.hpp"
#include "colocate/pg/names.hpp"
#include "colocate/pg/nodes.hpp"

extern "C" {
#include "commands/seclabel.h"
#include "utils/regproc.h"
#include "utils/varlena.h"
}

namespace colocate::catalog {
namespace {

constexpr char kProvider[] = "colocate_call";

// A label reads "$1 schema.table".
struct Label {
  int argument;
  const char* schema;
  const char* table;
};

std::optional<Label> parse(const char* text) {
  if (text == nullptr || *text != '$') return std::nullopt;
  char* rest;
  const long number = strtol(text + 1, &rest, 10);
  List* names = NIL;
  if (number < 1 || number > FUNC_MAX_ARGS || !SplitIdentifierString(pstrdup(rest), '.', &names) ||
      list_length(names) != 2) {
    return std::nullopt;
  }
  return Label{static_cast<int>(number - 1), pg::nth<char>(names, 0), pg::nth<char>(names, 1)};
}

// The table is not looked up: a dump creates functions first.
void check_label(const ObjectAddress* object, const char* text) {
  if (object->classId == ProcedureRelationId && (text == nullptr || parse(text))) return;
  ereport(ERROR, errcode(ERRCODE_INVALID_NAME), errmsg("invalid label for %s", kProvider),
          errhint("Use create_distributed_function."));
}

Oid argument_type(Oid function, int argument) {
  Oid* types;
  int count;
  get_func_signature(function, &types, &count);
  return argument >= 0 && argument < count ? types[argument] : InvalidOid;
}

bool is_key_of(Oid relid, Oid type) {
  const Table& placed = table(relid);
  return placed.key.size() == 1 && get_typtype(type) != TYPTYPE_PSEUDO &&
         ColumnHasher::find(placed.key.front(), type) != nullptr;
}

struct Signature {
  int count;
  Oid* types;
  char** names;
  char* modes;
};

Signature signature_of(Oid function) {
  HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
  if (!HeapTupleIsValid(tuple)) elog(ERROR, "cache lookup failed for function %u", function);
  Signature signature{};
  signature.count = get_func_arg_info(tuple, &signature.types, &signature.names, &signature.modes);
  ReleaseSysCache(tuple);
  return signature;
}

int find_argument(Oid function, const char* name) {
  const auto [count, types, names, modes] = signature_of(function);
  for (int i = 0, input = 0; i < count; ++i) {
    if (modes != nullptr && (modes[i] == PROARGMODE_OUT || modes[i] == PROARGMODE_TABLE)) continue;
    if ((names != nullptr && strcmp(names[i], name) == 0) || strcmp(psprintf("$%d", input + 1), name) == 0) {
      return input;
    }
    ++input;
  }
  ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
          errmsg("%s has no input argument \"%s\"", format_procedure(function), name),
          errhint("Give the argument's name, or its position as $1, $2 and so on."));
  pg_unreachable();
}

bool passes_cursor(Oid function) {
  const auto [count, types, names, modes] = signature_of(function);
  return get_func_rettype(function) == REFCURSOROID || std::count(types, types + count, REFCURSOROID) > 0;
}

Oid default_table(Oid type) {
  for (Oid relid : pg::each<Oid>(placed_tables())) {
    if (is_key_of(relid, type) && table(relid).group->open) return relid;
  }
  ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
          errmsg("no table of a default group has a key of type %s", format_type_be(type)),
          errhint("Name a distributed table in colocate_with."));
  pg_unreachable();
}

}  // namespace

std::optional<FunctionRoute> function_route(Oid function) {
  if (function < FirstNormalObjectId) return std::nullopt;
  const ObjectAddress address{ProcedureRelationId, function, 0};
  const auto label = parse(GetSecurityLabel(&address, kProvider));
  if (!label) return std::nullopt;
  const Oid relid = get_relname_relid(label->table, get_namespace_oid(label->schema, true));
  const Oid type = argument_type(function, label->argument);
  if (!OidIsValid(relid) || !OidIsValid(type) || !is_key_of(relid, type)) return std::nullopt;
  return FunctionRoute{&table(relid), label->argument};
}

void route_function(Oid function, const char* argument, Oid relid) {
  const char* label = "NULL";
  if (argument != nullptr) {
    if (passes_cursor(function)) {
      ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
              errmsg("cannot route %s, which takes or returns a cursor", format_procedure(function)),
              errdetail("A cursor exists only in the backend that opened it."),
              errhint("Leave the function as it is, or have it return the rows."));
    }
    const int position = find_argument(function, argument);
    const Oid type = argument_type(function, position);
    if (!OidIsValid(relid)) relid = default_table(type);
    if (!is_key_of(relid, type)) {
      ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
              errmsg("cannot colocate %s with %s", format_procedure(function), pg::visible_name(relid)),
              errdetail("The table is not distributed by one column that can hold a value of type %s.",
                        format_type_be(type)),
              errhint("Name the argument that holds the table's distribution key."));
    }
    label = quote_literal_cstr(psprintf("$%d %s", position + 1, pg::qualified_name(relid)));
  }
  const char* sql = psprintf("SECURITY LABEL FOR %s ON ROUTINE %s IS %s", kProvider,
                             format_procedure_qualified(function), label);
  SPI_connect();
  SPI_execute(sql, false, 0);
  SPI_finish();
}

void register_function_labels() { register_label_provider(kProvider, check_label); }

}  // namespace colocate::catalog
