#include "colocate/executor/trigger_order.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/executor/user_code.hpp"
#include "colocate/pg/function_source.hpp"
#include "colocate/pg/walk.hpp"
#include "colocate/pg/writing.hpp"

namespace colocate::executor {
namespace {

using Words = std::initializer_list<std::string_view>;

bool is_among(std::string_view word, Words words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

// Whether `test` holds for a table that the function names soon after one of the `commands`, each of which is
// a word or two.
bool any_target(Oid function, Words commands, const std::function<bool(Oid)>& test) {
  constexpr int kReach = 8;  // enough for ONLY "schema"."table", whose quotes add words
  const char* previous = "";
  int reach = 0;
  return any_word_reached(function, [&](const char* word) {
    const bool found = reach > 0 && pg::any_table_named(word, test);
    const bool begins = is_among(word, commands) || is_among(psprintf("%s %s", previous, word), commands);
    reach = begins ? kReach : std::max(reach - 1, 0);
    previous = word;
    return found;
  });
}

bool has_serial(Oid table) {
  Relation relation = try_relation_open(table, AccessShareLock);
  if (relation == nullptr) return false;
  bool found = getOwnedSequences(table) != NIL;
  const TupleConstr* constraints = RelationGetDescr(relation)->constr;
  for (int i = 0; constraints != nullptr && i < constraints->num_defval && !found; ++i) {
    found = pg::any_of<FuncExpr>(stringToNode(constraints->defval[i].adbin),
                                 [](const FuncExpr* call) { return call->funcid == F_NEXTVAL; });
  }
  relation_close(relation, AccessShareLock);
  return found;
}

// Follows triggers into those of the tables that they write.
class Sharing {
 public:
  explicit Sharing(const catalog::Table& target) : target_(target) {}

  bool found_in(Oid function) {
    if (list_member_oid(seen_, function)) return false;
    seen_ = lappend_oid(seen_, function);
    const auto is_shared = [](const char* word) {
      return is_among(
          word, {"nextval", "currval", "lastval", "setval", "set_config", "notify", "pg_notify", "execute"});
    };
    return any_word_reached(function, is_shared) || ignores_key(function) ||
           any_target(function, {"insert into", "merge into"}, has_serial) ||
           any_target(function, {"insert into", "merge into", "update", "delete from"},
                      [this](Oid table) { return !is_colocated(table) || found_on(table); });
  }

 private:
  bool is_colocated(Oid table) const { return catalog::table(table).group == target_.group; }

  bool found_on(Oid table) {
    bool found = false;
    pg::for_each_trigger(table, [&](const Trigger& trigger) { found = found || found_in(trigger.tgfoid); });
    return found;
  }

  // It names a colocated table, but not the key.
  bool ignores_key(Oid function) const {
    const auto names_colocated = [this](const char* word) {
      return pg::any_table_named(word, [this](Oid table) { return is_colocated(table); });
    };
    const auto is_named = [&](const catalog::KeyColumn& column) {
      const char* name = get_attname(target_.relid, column.attnum, false);
      return any_word_reached(function, [name](const char* word) { return strcmp(word, name) == 0; });
    };
    return any_word_reached(function, names_colocated) &&
           !std::all_of(target_.key.begin(), target_.key.end(), is_named);
  }

  const catalog::Table& target_;
  List* seen_ = NIL;
};

}  // namespace

TriggerOrder trigger_order_of(const Query* insert) {
  TriggerOrder order{};
  const catalog::Table& target = catalog::table(pg::target_of(insert));
  if (insert->commandType != CMD_INSERT || target.key.empty()) return order;
  const bool updates = pg::performs(insert, CMD_UPDATE);
  Sharing before(target);
  Sharing after(target);
  pg::for_each_trigger(target.relid, [&](const Trigger& trigger) {
    if (!TRIGGER_FOR_ROW(trigger.tgtype) || trigger.tgenabled == TRIGGER_DISABLED ||
        !(TRIGGER_FOR_INSERT(trigger.tgtype) || (updates && TRIGGER_FOR_UPDATE(trigger.tgtype)))) {
      return;
    }
    if (TRIGGER_FOR_AFTER(trigger.tgtype)) {
      order.after = order.after || after.found_in(trigger.tgfoid);
    } else {
      order.before = order.before || before.found_in(trigger.tgfoid);
    }
  });
  return order;
}

}  // namespace colocate::executor
