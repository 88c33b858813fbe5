#include "colocate/executor/user_code.hpp"

#include "colocate/pg/walk.hpp"

extern "C" {
#include "catalog/pg_language.h"
#include "parser/scansup.h"
#include "utils/catcache.h"
}

namespace colocate::executor {
namespace {

bool is_relation_name(const char* name) {
  ScanKeyData key;
  ScanKeyInit(&key, Anum_pg_class_relname, BTEqualStrategyNumber, F_NAMEEQ, CStringGetDatum(name));
  Relation classes = table_open(RelationRelationId, AccessShareLock);
  SysScanDesc scan = systable_beginscan(classes, ClassNameNspIndexId, true, nullptr, 1, &key);
  bool found = false;
  while (HeapTuple row = found ? nullptr : systable_getnext(scan)) {
    const auto* relation = reinterpret_cast<Form_pg_class>(GETSTRUCT(row));
    found = relation->oid >= FirstNormalObjectId && relation->relkind != RELKIND_SEQUENCE &&
            relation->relkind != RELKIND_COMPOSITE_TYPE;
  }
  systable_endscan(scan);
  table_close(classes, AccessShareLock);
  return found;
}

bool calls(const void* tree, check_function_callback test) {
  return pg::walk(tree, [&](Node* node, int) {
    return check_functions_in_node(node, test, nullptr) ? pg::Step::stop : pg::Step::descend;
  });
}

bool is_word_part(char c) { return isalnum(static_cast<unsigned char>(c)) || c == '_' || IS_HIGHBIT_SET(c); }

// The words of a function's text, comments and strings too: reading too many only errs on the safe side.
class BodyReader {
 public:
  bool uses_tables(Oid function) {
    check_stack_depth();
    if (function < FirstNormalObjectId || list_member_oid(seen_, function)) return false;
    seen_ = lappend_oid(seen_, function);
    HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
    if (row == nullptr) return true;
    const Oid language = reinterpret_cast<Form_pg_proc>(GETSTRUCT(row))->prolang;
    bool is_null = false;
    const char* body = TextDatumGetCString(SysCacheGetAttr(PROCOID, row, Anum_pg_proc_prosrc, &is_null));
    ReleaseSysCache(row);
    if (language == ClanguageId || language == INTERNALlanguageId) return false;
    const bool readable =
        language == SQLlanguageId || strcmp(get_language_name(language, false), "plpgsql") == 0;
    if (readable && *body == '\0') {
      body = TextDatumGetCString(OidFunctionCall1(F_PG_GET_FUNCTION_SQLBODY, ObjectIdGetDatum(function)));
    }
    return !readable || names_table(body);
  }

 private:
  bool names_table(const char* text) {
    while (*text != '\0') {
      // A quoted name may be anything, and finding its end would take a real lexer.
      if (*text == '"') return true;
      const char* start = text;
      while (is_word_part(*text) || (text != start && *text == '$' && is_word_part(text[1]))) ++text;
      if (text == start) {
        ++text;
      } else if (is_table_word(downcase_truncate_identifier(start, static_cast<int>(text - start), false))) {
        return true;
      }
    }
    return false;
  }

  bool is_table_word(const char* word) {
    constexpr std::array<std::string_view, 4> kWords{"execute", "currval", "lastval", "set_config"};
    if (std::find(kWords.begin(), kWords.end(), word) != kWords.end() || is_relation_name(word)) return true;
    CatCList* functions = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(word));
    bool found = false;
    for (int i = 0; i < functions->n_members && !found; ++i) {
      found = uses_tables(reinterpret_cast<Form_pg_proc>(GETSTRUCT(&functions->members[i]->tuple))->oid);
    }
    ReleaseSysCacheList(functions);
    return found;
  }

  List* seen_ = NIL;
};

}  // namespace

bool may_use_tables(Oid function) { return BodyReader().uses_tables(function); }

bool calls_table_user(const void* tree) {
  return calls(tree, [](Oid function, void*) { return may_use_tables(function); });
}

bool calls_volatile_table_user(const void* tree) {
  return calls(tree, [](Oid function, void*) {
    if (function == F_CURRVAL || function == F_LASTVAL || function == F_SET_CONFIG) return true;
    return function >= FirstNormalObjectId && func_volatile(function) == PROVOLATILE_VOLATILE &&
           may_use_tables(function);
  });
}

bool has_row_triggers_using_tables(Oid table) {
  BodyReader reader;
  List* reached = lappend_oid(NIL, table);
  bool found = false;
  for (const Oid next : pg::each<Oid>(reached)) {
    Relation relation = found ? nullptr : try_relation_open(next, AccessShareLock);
    if (relation == nullptr) continue;
    const TriggerDesc* triggers = relation->trigdesc;
    for (const Trigger& trigger :
         std::span(triggers ? triggers->triggers : nullptr, triggers ? triggers->numtriggers : 0)) {
      if (RI_FKey_trigger_type(trigger.tgfoid) == RI_TRIGGER_PK)
        reached = list_append_unique_oid(reached, trigger.tgconstrrelid);
      found = found || (TRIGGER_FOR_ROW(trigger.tgtype) && reader.uses_tables(trigger.tgfoid));
    }
    reached = list_concat_unique_oid(reached, find_inheritance_children(next, NoLock));
    relation_close(relation, AccessShareLock);
  }
  return found;
}

}  // namespace colocate::executor
