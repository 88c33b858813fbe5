// A stray is first written here like any row, so that triggers, RETURNING and the actions of foreign keys
// behave as on one server. It leaves before the statement's AFTER triggers fire.
#include "colocate/executor/stray_rows.hpp"

#include "colocate/executor/change_batch.hpp"
#include "colocate/executor/row_owner.hpp"
#include "colocate/executor/statement.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/pg/walk.hpp"
#include "colocate/pg/writing.hpp"
#include "colocate/remote/call.hpp"

namespace colocate::executor {
namespace {

// The row has had its user triggers where it was written. Its constraints can be checked only here.
void keep_only_constraint_checks(TriggerDesc* triggers) {
  for (Trigger& trigger : pg::triggers_of(triggers)) {
    if (trigger.tgfoid != F_RI_FKEY_CHECK_INS && trigger.tgfoid != F_UNIQUE_KEY_RECHECK) {
      trigger.tgenabled = TRIGGER_DISABLED;
    }
  }
}

void serve_moved_rows(remote::Request& request) {
  ChangeReader reader;
  AfterTriggerBeginQuery();
  while (const auto batch = request.receive()) {
    reader.read(*batch, [&](ResultRelInfo* target, const RowChange& change) {
      keep_only_constraint_checks(target->ri_TrigDesc);
      List* recheck = pg::insert_row(reader.state(), target, change.new_row);
      ExecARInsertTriggers(reader.state(), target, change.new_row, recheck, nullptr);
    });
  }
  AfterTriggerEndQuery(reader.state());
  reader.close();
}

const remote::Service kMovedRows("moved rows", serve_moved_rows);

// As when a row changes partition, a writer that waits for it gets a serialization failure.
void remove(Stray& stray) {
  Relation table = table_open(stray.table, NoLock);
  TM_FailureData failure;
  if (table_tuple_delete(table, &stray.position, GetCurrentCommandId(true), SnapshotAny, InvalidSnapshot,
                         true, &failure, true) != TM_Ok) {
    ereport(ERROR, errcode(ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION),
            errmsg("row to be moved to another node was already modified by an operation triggered by the "
                   "current command"),
            errdetail("The distribution key of a row of \"%s\" changed.", RelationGetRelationName(table)),
            errhint("Change other rows from an AFTER trigger instead of a BEFORE trigger."));
  }
  table_close(table, NoLock);
}

void send_to(NodeId owner, const Strays& strays) {
  remote::Call* call = nullptr;
  ChangeBatch batch;
  Relation table = nullptr;
  TupleTableSlot* row = nullptr;
  const auto close = [&] {
    ExecDropSingleTupleTableSlot(row);
    table_close(table, NoLock);
  };
  for (Stray stray : strays) {
    if (stray.owner != owner) continue;
    if (!call) call = remote::start(owner, kMovedRows, remote::Access::write, {});
    if (!table || stray.table != RelationGetRelid(table)) {
      if (table) close();
      table = table_open(stray.table, NoLock);
      row = table_slot_create(table, nullptr);
    }
    if (!table_tuple_fetch_row_version(table, &stray.position, SnapshotAny, row))
      elog(ERROR, "could not fetch a row to move");
    batch.add({table, nullptr, row});
    if (!batch.full()) continue;
    call->send(batch.message());
    batch.clear();
  }
  if (!call) return;
  close();
  if (!batch.empty()) call->send(batch.message());
  call->end_input();
  call->finish();
}

class StrayWatcher final : public RowWatcher {
 public:
  StrayWatcher(const ModifyTableState* write, Strays* later)
      : has_on_conflict_(pg::node_cast<ModifyTable>(write->ps.plan)->onConflictAction != ONCONFLICT_NONE),
        returning_(pg::node_cast<ModifyTable>(write->ps.plan)->returningLists),
        later_(later) {}

  void changed(const RowChange& change) override {
    if (!change.new_row) return;
    const Oid table = RelationGetRelid(change.table);
    const NodeId owner = RowOwner(catalog::table(table)).of(change.new_row);
    if (owner == catalog::this_node()) return;
    if (has_on_conflict_ && !change.old_row) refuse_on_conflict(change.table);
    if (pg::any_of<Var>(returning_, is_address)) refuse_address(change.table);
    check_second_node(owner);
    (later_ && change.old_row ? *later_ : strays_).push_back({owner, table, change.new_row->tts_tid});
  }

  void settle() override { move_strays(strays_); }

 private:
  static void refuse_on_conflict(Relation table) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("ON CONFLICT cannot be used when a trigger changes the distribution key"),
            errdetail("A new row of \"%s\" belongs to another node than the one that looked for conflicts.",
                      RelationGetRelationName(table)),
            errhint("Give the key its final value in the INSERT, or use MERGE."));
  }

  static bool is_address(const Var* column) { return column->varattno == SelfItemPointerAttributeNumber; }

  static void refuse_address(Relation table) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("cannot return the ctid of a row that moves to another node"),
            errdetail("The distribution key of a row of \"%s\" changed.", RelationGetRelationName(table)),
            errhint("Return the primary key."));
  }

  bool has_on_conflict_;
  const List* returning_;
  Strays* later_;
  Strays strays_;
};

}  // namespace

void move_strays(Strays& strays) {
  if (strays.empty()) return;
  // A command cannot delete its own rows, and the next must see that they are gone.
  CommandCounterIncrement();
  for (Stray& stray : strays) remove(stray);
  CommandCounterIncrement();
  for (const catalog::NodeInfo& node : catalog::nodes()) send_to(node.id, strays);
  strays.clear();
}

RowWatcher* watch_for_strays(const ModifyTableState* write, Strays* later) {
  return pg::make<StrayWatcher>(write, later);
}

}  // namespace colocate::executor
