#include "colocate/executor/user_code.hpp"

#include "colocate/executor/session_rules.hpp"
#include "colocate/pg/function_calls.hpp"
#include "colocate/pg/function_source.hpp"
#include "colocate/pg/memory.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/pg/writing.hpp"

namespace colocate::executor {
namespace {

// Reads each function once.
class BodyReader {
 public:
  explicit BodyReader(const std::function<bool(const char*)>& test, bool if_unreadable = true)
      : test_(test), if_unreadable_(if_unreadable) {}

  bool finds_in(Oid function) {
    check_stack_depth();
    if (function < FirstNormalObjectId || list_member_oid(seen_, function)) return false;
    seen_ = lappend_oid(seen_, function);
    const pg::Language language = pg::language_of(function);
    if (language == pg::Language::compiled) return false;
    const auto source = pg::source_of(function);
    if (!source || language == pg::Language::other) return if_unreadable_;
    const char* body =
        source->tree
            ? TextDatumGetCString(OidFunctionCall1(F_PG_GET_FUNCTION_SQLBODY, ObjectIdGetDatum(function)))
            : source->text;
    if (strstr(body, "&\"") != nullptr) return if_unreadable_;  // a name with Unicode escapes may be any
    return pg::any_word(body, [this](const char* word) {
      return test_(word) || pg::any_function_named(word, [this](Oid called) { return finds_in(called); });
    });
  }

 private:
  const std::function<bool(const char*)>& test_;
  const bool if_unreadable_;
  List* seen_ = NIL;
};

bool is_table_word(const char* word) {
  constexpr std::array<std::string_view, 4> kWords{"execute", "currval", "lastval", "set_config"};
  return std::find(kWords.begin(), kWords.end(), word) != kWords.end() ||
         pg::any_table_named(word, [](Oid) { return true; });
}

bool is_volatile_writer(Oid function) {
  return function >= FirstNormalObjectId && func_volatile(function) == PROVOLATILE_VOLATILE &&
         any_word_reached(function, [](std::string_view word) {
           return word == "insert" || word == "update" || word == "delete" || word == "merge" ||
                  word == "execute";
         });
}

// PostgreSQL lets a STABLE function write through a volatile one.
bool hides_writer(Oid function) {
  if (function < FirstNormalObjectId || func_volatile(function) != PROVOLATILE_STABLE) return false;
  static pg::HashMap<Oid, bool>* known = nullptr;
  if (!known) {
    known = pg::in_context(TopMemoryContext, [] { return pg::make<pg::HashMap<Oid, bool>>(); });
    CacheRegisterSyscacheCallback(
        PROCOID, [](Datum, int, uint32) { known->clear(); }, 0);
  }
  if (const auto entry = known->find(function); entry != known->end()) return entry->second;
  const std::function<bool(const char*)> names_writer = [](const char* word) {
    return pg::any_function_named(word, is_volatile_writer);
  };
  const bool found = BodyReader(names_writer, false).finds_in(function);
  known->emplace(function, found);
  return found;
}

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
    pg::for_each_trigger(parent, [&](const Trigger& trigger) {
      if (is_action(trigger)) acted_on = list_append_unique_oid(acted_on, trigger.tgconstrrelid);
      visit(trigger);
    });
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

bool any_word_reached(Oid function, const std::function<bool(const char*)>& test) {
  return BodyReader(test).finds_in(function);
}

bool may_use_tables(Oid function) { return any_word_reached(function, is_table_word); }

bool calls_table_user(const void* tree) { return pg::any_call(tree, may_use_tables); }

bool calls_volatile_table_user(const void* tree) {
  return pg::any_call(tree, [](Oid function) {
    if (function == F_CURRVAL || function == F_LASTVAL || function == F_SET_CONFIG) return true;
    if (hides_writer(function)) return true;
    return function >= FirstNormalObjectId && func_volatile(function) == PROVOLATILE_VOLATILE &&
           may_use_tables(function);
  });
}

bool calls_writer(const void* tree) {
  return pg::any_call(tree,
                      [](Oid function) { return is_volatile_writer(function) || hides_writer(function); });
}

bool calls_seeded_random(const void* tree) { return pg::any_call(tree, is_seeded_random); }

RowTriggers row_triggers_of(const List* tables) {
  RowTriggers found{};
  const std::function<bool(const char*)> test = is_table_word;
  BodyReader before_reader(test);
  BodyReader after_reader(test);
  const auto note = [&](const Trigger& trigger, bool after) {
    if (!TRIGGER_FOR_ROW(trigger.tgtype)) return;
    bool& uses = after ? found.after_use_tables : found.before_use_tables;
    uses = uses || (after ? after_reader : before_reader).finds_in(trigger.tgfoid);
    found.any_after = found.any_after || after;
  };
  List* acted_on = visit_triggers(
      tables, [&](const Trigger& trigger) { note(trigger, TRIGGER_FOR_AFTER(trigger.tgtype)); });
  visit_cascades(acted_on, [&](const Trigger& trigger) { note(trigger, true); });
  for (const Oid table : pg::each<Oid>(tables))
    found.before_use_tables = found.before_use_tables || calls_volatile_table_user(pg::conditions_of(table));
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
