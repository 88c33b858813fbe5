#include "colocate/pg/function_source.hpp"

extern "C" {
#include "catalog/pg_language.h"
#include "parser/scansup.h"
#include "utils/catcache.h"
}

namespace colocate::pg {
namespace {

const char* text_column(HeapTuple function, AttrNumber column) {
  bool is_null = false;
  const Datum value = SysCacheGetAttr(PROCOID, function, column, &is_null);
  return is_null ? nullptr : TextDatumGetCString(value);
}

bool is_word_part(char c) { return isalnum(static_cast<unsigned char>(c)) || c == '_' || IS_HIGHBIT_SET(c); }

const char* quoted_name(const char* quote) {
  StringInfoData name;
  initStringInfo(&name);
  for (const char* c = quote + 1; *c != '\0' && name.len < 2 * NAMEDATALEN; ++c) {
    if (*c == '"' && *++c != '"') break;
    appendStringInfoChar(&name, *c);
  }
  truncate_identifier(name.data, name.len, false);
  return name.data;
}

}  // namespace

Language language_of(Oid function) {
  HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
  if (row == nullptr) return Language::other;
  const Oid language = reinterpret_cast<Form_pg_proc>(GETSTRUCT(row))->prolang;
  ReleaseSysCache(row);
  if (language == ClanguageId || language == INTERNALlanguageId) return Language::compiled;
  if (language == SQLlanguageId) return Language::sql;
  return strcmp(get_language_name(language, false), "plpgsql") == 0 ? Language::plpgsql : Language::other;
}

std::optional<FunctionSource> source_of(Oid function) {
  HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
  if (row == nullptr) return std::nullopt;
  const FunctionSource source{text_column(row, Anum_pg_proc_prosrc),
                              text_column(row, Anum_pg_proc_prosqlbody)};
  ReleaseSysCache(row);
  return source;
}

bool any_word(const char* text, const std::function<bool(const char*)>& test) {
  while (*text != '\0') {
    const char* start = text;
    // Only a lexer could tell an opening quote from a closing one, so each is tried as the former.
    if (*text == '"' && test(quoted_name(text))) return true;
    while (is_word_part(*text) || (text != start && *text == '$' && is_word_part(text[1]))) ++text;
    if (text == start) {
      ++text;
    } else if (test(downcase_truncate_identifier(start, static_cast<int>(text - start), false))) {
      return true;
    }
  }
  return false;
}

bool any_table_named(const char* name, const std::function<bool(Oid)>& test) {
  ScanKeyData key;
  ScanKeyInit(&key, Anum_pg_class_relname, BTEqualStrategyNumber, F_NAMEEQ, CStringGetDatum(name));
  Relation classes = table_open(RelationRelationId, AccessShareLock);
  SysScanDesc scan = systable_beginscan(classes, ClassNameNspIndexId, true, nullptr, 1, &key);
  bool found = false;
  while (HeapTuple row = found ? nullptr : systable_getnext(scan)) {
    const auto* relation = reinterpret_cast<Form_pg_class>(GETSTRUCT(row));
    found = relation->oid >= FirstNormalObjectId && relation->relkind != RELKIND_SEQUENCE &&
            relation->relkind != RELKIND_COMPOSITE_TYPE && test(relation->oid);
  }
  systable_endscan(scan);
  table_close(classes, AccessShareLock);
  return found;
}

bool any_function_named(const char* name, const std::function<bool(Oid)>& test) {
  CatCList* functions = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
  bool found = false;
  for (int i = 0; i < functions->n_members && !found; ++i)
    found = test(reinterpret_cast<Form_pg_proc>(GETSTRUCT(&functions->members[i]->tuple))->oid);
  ReleaseSysCacheList(functions);
  return found;
}

}  // namespace colocate::pg
