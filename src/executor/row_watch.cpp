// The watch is an AFTER ROW trigger that exists only in the statement's own copy of the table's triggers.
// PostgreSQL evaluates its WHEN condition as each row is stored; the condition reports the row and says no.
#include "colocate/executor/row_watch.hpp"

#include "colocate/pg/memory.hpp"

namespace colocate::executor {
namespace {

struct Condition {
  ExprState state;
  Relation table;
  RowWatcher* watcher;
};

Datum report_row(ExprState* state, ExprContext* rows, bool* is_null) {
  const auto* condition = reinterpret_cast<Condition*>(state);
  condition->watcher->changed({condition->table, rows->ecxt_innertuple, rows->ecxt_outertuple});
  *is_null = false;
  return BoolGetDatum(false);
}

// Returns the new, zeroed, last element.
template <class T>
T& grow(T*& array, int count) {
  auto* larger = static_cast<T*>(palloc0((count + 1) * sizeof(T)));
  std::copy_n(array, count, larger);
  array = larger;
  return array[count];
}

}  // namespace

void watch_rows(ResultRelInfo* target, RowWatcher* watcher) {
  if (!target->ri_TrigDesc) target->ri_TrigDesc = pg::make<TriggerDesc>();
  TriggerDesc* triggers = target->ri_TrigDesc;
  const int count = triggers->numtriggers++;
  triggers->trig_insert_after_row = triggers->trig_update_after_row = triggers->trig_delete_after_row = true;

  Trigger& trigger = grow(triggers->triggers, count);
  trigger.tgname = trigger.tgqual = pstrdup("colocate");
  trigger.tgtype = TRIGGER_TYPE_ROW | TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE;
  trigger.tgenabled = TRIGGER_FIRES_ALWAYS;

  const ExprState state{.type = T_ExprState, .flags = EEO_FLAG_IS_QUAL, .evalfunc = report_row};
  grow(target->ri_TrigWhenExprs, count) =
      &pg::make<Condition>(state, target->ri_RelationDesc, watcher)->state;
  grow(target->ri_TrigFunctions, count);
  if (target->ri_TrigInstrument) grow(target->ri_TrigInstrument, count);
}

}  // namespace colocate::executor
