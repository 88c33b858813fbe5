#include "colocate/executor/user_code.hpp"

#include "colocate/executor/session_rules.hpp"
#include "colocate/pg/function_source.hpp"
#include "colocate/pg/memory.hpp"
#include "colocate/pg/walk.hpp"
#include "colocate/pg/writing.hpp"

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

class BodyReader {
 public:
  bool uses_tables(Oid function) {
    check_stack_depth();
    if (function < FirstNormalObjectId || list_member_oid(seen_, function)) return false;
    seen_ = lappend_oid(seen_, function);
    const pg::Language language = pg::language_of(function);
    if (language == pg::Language::compiled) return false;
    const auto source = pg::source_of(function);
    if (!source || language == pg::Language::other) return true;
    const char* body =
        source->tree
            ? TextDatumGetCString(OidFunctionCall1(F_PG_GET_FUNCTION_SQLBODY, ObjectIdGetDatum(function)))
            : source->text;
    // A quoted name may be anything, and finding its end would take a real lexer.
    return strchr(body, '"') != nullptr ||
           pg::any_word(body, [this](const char* word) { return is_table_word(word); });
  }

 private:
  bool is_table_word(const char* word) {
    constexpr std::array<std::string_view, 4> kWords{"execute", "currval", "lastval", "set_config"};
    return std::find(kWords.begin(), kWords.end(), word) != kWords.end() || is_relation_name(word) ||
           pg::any_function_named(word, [this](Oid function) { return uses_tables(function); });
  }

  List* seen_ = NIL;
};

bool is_action(const Trigger& trigger) {
  constexpr std::array<Oid, 6> kActions{F_RI_FKEY_CASCADE_DEL,    F_RI_FKEY_CASCADE_UPD,
                                        F_RI_FKEY_SETNULL_DEL,    F_RI_FKEY_SETNULL_UPD,
                                        F_RI_FKEY_SETDEFAULT_DEL, F_RI_FKEY_SETDEFAULT_UPD};
  return std::find(kActions.begin(), kActions.end(), trigger.tgfoid) != kActions.end();
}

// Visits the triggers of `tables` and their partitions, and returns the tables that their foreign keys act
// on.
template <class Visit>
List* visit_triggers(const List* tables, Visit&& visit) {
  List* acted_on = NIL;
  for (const Oid parent : pg::each<Oid>(tables)) {
    for (const Oid relid : pg::each<Oid>(find_all_inheritors(parent, NoLock, nullptr))) {
      Relation table = try_relation_open(relid, AccessShareLock);
      if (table == nullptr) continue;
      for (const Trigger& trigger : pg::triggers_of(table->trigdesc)) {
        if (is_action(trigger)) acted_on = list_append_unique_oid(acted_on, trigger.tgconstrrelid);
        visit(trigger);
      }
      relation_close(table, AccessShareLock);
    }
  }
  return acted_on;
}

// Visits the triggers of `tables`, and of all that cascades reach from them.
template <class Visit>
void visit_cascades(List* tables, Visit&& visit) {
  for (List* seen = NIL; tables != NIL;) {
    seen = list_concat(seen, tables);
    tables = list_difference_oid(visit_triggers(tables, visit), seen);
  }
}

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

bool calls_seeded_random(const void* tree) {
  return calls(tree, [](Oid function, void*) { return is_seeded_random(function); });
}

RowTriggers row_triggers_of(const List* tables) {
  RowTriggers found{};
  BodyReader before_reader;
  BodyReader after_reader;
  const auto note = [&](const Trigger& trigger, bool after) {
    if (!TRIGGER_FOR_ROW(trigger.tgtype)) return;
    bool& uses = after ? found.after_use_tables : found.before_use_tables;
    uses = uses || (after ? after_reader : before_reader).uses_tables(trigger.tgfoid);
    found.any_after = found.any_after || after;
  };
  List* acted_on = visit_triggers(
      tables, [&](const Trigger& trigger) { note(trigger, TRIGGER_FOR_AFTER(trigger.tgtype)); });
  visit_cascades(acted_on, [&](const Trigger& trigger) { note(trigger, true); });
  return found;
}

bool cascades_to_statement_triggers(Oid table) {
  static pg::HashMap<Oid, bool>* known = nullptr;
  if (!known) {
    known = pg::in_context(TopMemoryContext, [] { return pg::make<pg::HashMap<Oid, bool>>(); });
    CacheRegisterRelcacheCallback([](Datum, Oid) { known->clear(); }, 0);
  }
  if (const auto entry = known->find(table); entry != known->end()) return entry->second;
  bool found = false;
  visit_cascades(visit_triggers(lappend_oid(NIL, table), [](const Trigger&) {}),
                 [&](const Trigger& trigger) { found = found || pg::is_statement_trigger(trigger); });
  known->emplace(table, found);
  return found;
}

}  // namespace colocate::executor
