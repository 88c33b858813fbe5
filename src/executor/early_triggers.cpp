#include "colocate/executor/early_triggers.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/pg/function_source.hpp"
#include "colocate/pg/memory.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/pg/writing.hpp"

namespace colocate::executor {
namespace {

// The mark is a check option that names no table, and that no INSERT checks.
constexpr WCOKind kMarkKind = WCO_RLS_MERGE_DELETE_CHECK;

// In lower case, without spaces and quotes.
std::string_view squeeze(const char* text) {
  char* squeezed = pstrdup(text);
  char* end = std::remove_if(squeezed, squeezed + strlen(text),
                             [](unsigned char c) { return isspace(c) || c == '"'; });
  std::transform(squeezed, end, squeezed, [](unsigned char c) { return pg_ascii_tolower(c); });
  *end = '\0';
  return squeezed;
}

bool may_assign(std::string_view code, const char* variable) {
  for (const char* pattern : {"%s:=", ";%s=", "begin%s=", "then%s=", "else%s=", "into%s", "intostrict%s"}) {
    if (code.find(psprintf(pattern, variable)) != std::string_view::npos) return true;
  }
  return false;
}

bool may_change_key(const Trigger& trigger, const catalog::Table& table) {
  const pg::Language language = pg::language_of(trigger.tgfoid);
  if (language != pg::Language::plpgsql) return language == pg::Language::other;
  const auto source = pg::source_of(trigger.tgfoid);
  const std::string_view code = squeeze(source ? source->text : "");
  return may_assign(code, "new") ||
         std::any_of(table.key.begin(), table.key.end(), [&](const catalog::KeyColumn& column) {
           return get_attgenerated(table.relid, column.attnum) != '\0' ||
                  may_assign(code, psprintf("new.%s",
                                            squeeze(get_attname(table.relid, column.attnum, false)).data()));
         });
}

}  // namespace

bool needs_early_triggers(const Query* write) {
  if (write->onConflict == nullptr) return false;
  const catalog::Table& table = catalog::table(pg::target_of(write));
  if (table.key.empty() || get_rel_relkind(table.relid) != RELKIND_RELATION) return false;
  Relation relation = table_open(table.relid, NoLock);
  const std::span<Trigger> triggers = pg::triggers_of(CopyTriggerDesc(relation->trigdesc));
  table_close(relation, NoLock);
  return std::any_of(triggers.begin(), triggers.end(), [&](const Trigger& trigger) {
    return TRIGGER_TYPE_MATCHES(trigger.tgtype, TRIGGER_TYPE_ROW, TRIGGER_TYPE_BEFORE, TRIGGER_TYPE_INSERT) &&
           may_change_key(trigger, table);
  });
}

Datum fire_early(FunctionCallInfo fcinfo) {
  EState* state = pg::executor_state_for(pg::empty_write(PG_GETARG_OID(0), CMD_INSERT, nullptr));
  auto* target = pg::make<ResultRelInfo>();
  ExecInitResultRelation(state, target, 1);
  TupleTableSlot* row =
      ExecInitExtraTupleSlot(state, RelationGetDescr(target->ri_RelationDesc), &TTSOpsVirtual);
  ExecStoreHeapTupleDatum(PointerGetDatum(PG_GETARG_HEAPTUPLEHEADER(1)), row);
  fcinfo->isnull = !ExecBRInsertTriggers(state, target, row);
  const Datum result = fcinfo->isnull ? 0 : ExecFetchSlotHeapTupleDatum(row);
  pg::release(state);
  return result;
}

void mark_fired_early(Query* insert) {
  auto* mark = pg::make_node<WithCheckOption>();
  mark->kind = kMarkKind;
  mark->relname = pstrdup("");
  mark->qual = makeBoolConst(false, false);
  insert->withCheckOptions = lappend(insert->withCheckOptions, mark);
}

void skip_fired_triggers(const QueryDesc* write) {
  for (auto* node : pg::each<ModifyTableState>(pg::modify_nodes(write))) {
    ResultRelInfo* target = node->resultRelInfo;
    if (node->operation != CMD_INSERT || target->ri_TrigDesc == nullptr) continue;
    for (const auto* option : pg::each<WithCheckOption>(target->ri_WithCheckOptions)) {
      if (option->kind == kMarkKind) target->ri_TrigDesc->trig_insert_before_row = false;
    }
  }
}

}  // namespace colocate::executor
