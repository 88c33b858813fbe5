#include "colocate/executor/postponed_triggers.hpp"

#include "colocate/executor/row_watch.hpp"
#include "colocate/pg/writing.hpp"

namespace colocate::executor {
namespace {

// The others need what only the running write has: the indexes to recheck, and its transition tables.
bool can_wait(const Trigger& trigger) {
  return TRIGGER_FOR_ROW(trigger.tgtype) && TRIGGER_FOR_AFTER(trigger.tgtype) && OidIsValid(trigger.tgoid) &&
         trigger.tgfoid != F_UNIQUE_KEY_RECHECK && !trigger.tgoldtable && !trigger.tgnewtable;
}

void disable(const ResultRelInfo* target, bool those_that_can_wait) {
  for (Trigger& trigger : pg::triggers_of(target->ri_TrigDesc)) {
    if (can_wait(trigger) == those_that_can_wait) trigger.tgenabled = TRIGGER_DISABLED;
  }
}

}  // namespace

class PostponedTriggers::Recorder final : public RowWatcher {
 public:
  Recorder(PostponedTriggers& triggers, const Bitmapset* updated_columns)
      : triggers_(triggers), updated_columns_(updated_columns) {}

  void changed(const RowChange& change) override {
    Row row{.table = RelationGetRelid(change.table), .after = change.new_row->tts_tid};
    if (change.old_row) {
      row.before = change.old_row->tts_tid;
      row.updated_columns = pg::in_context(triggers_.memory_, [&] { return bms_copy(updated_columns_); });
    }
    triggers_.rows_.push_back(row);
    ++triggers_.rows_by_write_.back();
  }

  void settle() override {}

 private:
  PostponedTriggers& triggers_;
  const Bitmapset* updated_columns_;
};

void PostponedTriggers::take_over(ResultRelInfo* target, EState* state) {
  disable(target, true);
  pg::in_context(state->es_query_cxt,
                 [&] { watch_rows(target, pg::make<Recorder>(*this, ExecGetUpdatedCols(target, state))); });
}

void PostponedTriggers::queue(uint32 writes) {
  for (; writes > 0 && !empty(); --writes) {
    for (uint32 left = rows_by_write_[next_write_++]; left > 0; --left) queue(rows_[next_row_++]);
  }
}

void PostponedTriggers::queue(Row row) {
  const bool updated = ItemPointerIsValid(&row.before);
  MemoryContext scratch = pg::new_context(CurrentMemoryContext, "colocate postponed row");
  pg::in_context(scratch, [&] {
    EState* write = pg::executor_state_for(
        pg::empty_write(row.table, updated ? CMD_UPDATE : CMD_INSERT, row.updated_columns));
    auto* target = pg::make<ResultRelInfo>();
    ExecInitResultRelation(write, target, 1);
    disable(target, false);
    TupleTableSlot* stored = ExecGetTriggerNewSlot(write, target);
    if (!table_tuple_fetch_row_version(target->ri_RelationDesc, &row.after, SnapshotAny, stored))
      elog(ERROR, "could not fetch a row for its triggers");
    if (updated) {
      ExecARUpdateTriggers(write, target, nullptr, nullptr, &row.before, nullptr, stored, NIL, nullptr,
                           false);
    } else {
      ExecARInsertTriggers(write, target, stored, NIL, nullptr);
    }
    pg::release(write);
  });
  MemoryContextDelete(scratch);
}

}  // namespace colocate::executor
