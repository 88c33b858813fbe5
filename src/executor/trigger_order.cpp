#include "colocate/executor/trigger_order.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/executor/user_code.hpp"
#include "colocate/pg/function_source.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/pg/writing.hpp"

namespace colocate::executor {
namespace {

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

bool shares_between_keys(Oid function, const catalog::Table& target) {
  const auto any_word = [function](const std::function<bool(const char*)>& test) {
    return any_word_reached(function, test);
  };
  const auto any_table = [&](const std::function<bool(Oid)>& test) {
    return any_word([&](const char* word) { return pg::any_table_named(word, test); });
  };
  const auto names_key = [&](const catalog::KeyColumn& column) {
    const char* name = get_attname(target.relid, column.attnum, false);
    return any_word([name](const char* word) { return pg_strcasecmp(word, name) == 0; });
  };
  const auto is_colocated = [&](Oid table) { return catalog::table(table).group == target.group; };

  if (any_word([](const char* word) {
        return is_among(word, {"nextval", "currval", "lastval", "setval", "set_config", "notify", "pg_notify",
                               "execute"});
      })) {
    return true;
  }
  if (any_table(is_colocated) && !std::all_of(target.key.begin(), target.key.end(), names_key)) return true;
  const bool writes = any_word([](const char* word) {
    return is_among(word, {"insert", "update", "delete", "merge"});
  });
  return writes &&
         any_table([&](Oid table) { return !is_colocated(table) || getOwnedSequences(table) != NIL; });
}

}  // namespace

TriggerOrder trigger_order_of(const Query* insert) {
  TriggerOrder order{};
  const catalog::Table& target = catalog::table(pg::target_of(insert));
  if (insert->commandType != CMD_INSERT || target.key.empty()) return order;
  const bool updates = pg::performs(insert, CMD_UPDATE);
  List* harmless = NIL;
  pg::for_each_trigger(target.relid, [&](const Trigger& trigger) {
    if (!TRIGGER_FOR_ROW(trigger.tgtype) || trigger.tgenabled == TRIGGER_DISABLED ||
        !(TRIGGER_FOR_INSERT(trigger.tgtype) || (updates && TRIGGER_FOR_UPDATE(trigger.tgtype))) ||
        list_member_oid(harmless, trigger.tgfoid)) {
      return;
    }
    if (shares_between_keys(trigger.tgfoid, target)) {
      (TRIGGER_FOR_AFTER(trigger.tgtype) ? order.after : order.before) = true;
    } else {
      harmless = lappend_oid(harmless, trigger.tgfoid);
    }
  });
  return order;
}

}  // namespace colocate::executor
