// Names and values as SQL text.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::pg {

// schema.name, quoted as needed.
inline const char* qualified_name(Oid relid) {
  const char* name = get_rel_name(relid);
  if (name == nullptr) elog(ERROR, "cache lookup failed for relation %u", relid);
  return quote_qualified_identifier(get_namespace_name(get_rel_namespace(relid)), name);
}

// The quoted name, with its schema only if search_path does not find it.
inline const char* visible_name(Oid relid) {
  return DatumGetCString(DirectFunctionCall1(regclassout, ObjectIdGetDatum(relid)));
}

inline const char* to_text(int64 number) { return psprintf(INT64_FORMAT, number); }

// Null for NULL.
inline const char* value_text(Oid type, NullableDatum value) {
  if (value.isnull) return nullptr;
  Oid output;
  bool is_varlena;
  getTypeOutputInfo(type, &output, &is_varlena);
  return OidOutputFunctionCall(output, value.value);
}

// `text_of(item)` for each item, with `separator` between them.
template <class Items, class TextOf>
const char* join(const Items& items, const char* separator, TextOf&& text_of) {
  StringInfoData joined;
  initStringInfo(&joined);
  const char* before = "";
  for (const auto& item : items) {
    appendStringInfo(&joined, "%s%s", before, text_of(item));
    before = separator;
  }
  return joined.data;
}

// Quoted column names, separated by commas.
inline const char* column_names(Oid relid, std::span<const AttrNumber> columns) {
  return join(columns, ", ",
              [&](AttrNumber column) { return quote_identifier(get_attname(relid, column, false)); });
}

}  // namespace colocate::pg
