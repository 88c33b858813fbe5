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
    while (is_word_part(*text) || (text != start && *text == '$' && is_word_part(text[1]))) ++text;
    if (text == start) {
      ++text;
    } else if (test(downcase_truncate_identifier(start, static_cast<int>(text - start), false))) {
      return true;
    }
  }
  return false;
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
