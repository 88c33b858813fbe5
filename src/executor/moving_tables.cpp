#include "colocate/executor/moving_tables.hpp"

#include "colocate/catalog/rows.hpp"
#include "colocate/pg/scan.hpp"
#include "colocate/pg/storage.hpp"
#include "colocate/pg/walk.hpp"
#include "colocate/remote/call.hpp"

extern "C" {
#include "storage/procarray.h"
#include "utils/xid8.h"
}

namespace colocate::executor {
namespace {

// Column numbers of colocate.catalog_move.
enum MoveColumn { kTable = 1, kMoving, kSwitched, kSwept, kAttempt };

struct Move {
  bool moving;
  TransactionId switched;  // invalid once every snapshot sees it
  TransactionId swept;     // likewise
  int64 attempt;
};

struct Moves {
  MemoryContext context;
  pg::HashMap<Oid, Move> tables;
  bool any_moving;
  bool any_recent;
  std::array<Oid, 2> gates;
};

Moves* loaded = nullptr;
Oid move_relation = InvalidOid;
bool stale = true;

// `horizon` is the oldest transaction that some snapshot on this node may not see.
TransactionId recent_transaction(NullableDatum stored, TransactionId horizon) {
  if (stored.isnull) return InvalidTransactionId;
  const FullTransactionId id = DatumGetFullTransactionId(stored.value);
  const FullTransactionId next = ReadNextFullTransactionId();
  const TransactionId horizon_age = XidFromFullTransactionId(next) - horizon;
  return next.value - id.value <= horizon_age ? XidFromFullTransactionId(id) : InvalidTransactionId;
}

void load(Moves& moves) {
  moves.gates = {catalog::metadata_relation("coordinator_gate"), catalog::metadata_relation("fragment_gate")};
  const TransactionId horizon = GetOldestNonRemovableTransactionId(nullptr);
  pg::scan(move_relation, InvalidOid, {}, [&](const pg::Row& row) {
    const Move move{DatumGetBool(row[kMoving].value), recent_transaction(row[kSwitched], horizon),
                    recent_transaction(row[kSwept], horizon), DatumGetInt64(row[kAttempt].value)};
    moves.tables.emplace(DatumGetObjectId(row[kTable].value), move);
    moves.any_moving |= move.moving;
    moves.any_recent |= TransactionIdIsValid(move.switched) || TransactionIdIsValid(move.swept);
  });
}

[[gnu::cold]] void reload() {
  if (loaded) MemoryContextDelete(std::exchange(loaded, nullptr)->context);
  move_relation = catalog::metadata_relation("catalog_move");
  stale = false;
  MemoryContext context = pg::new_context(CurrentMemoryContext, "colocate moves");
  Moves* fresh = pg::in_context(context, [&] { return pg::make<Moves>(context); });
  load(*fresh);
  MemoryContextSetParent(context, CacheMemoryContext);
  loaded = fresh;
}

// Valid until the next call.
const Moves& moves() {
  while (stale || loaded == nullptr) reload();
  return *loaded;
}

Move move_of(Oid relid) {
  const auto& tables = moves().tables;
  const auto found = tables.find(relid);
  return found != tables.end() ? found->second : Move{};
}

Oid own_gate() { return gate_relation(remote::serving() ? Gate::fragments : Gate::coordinators); }

template <class Test>
bool any_relation(const PlannedStmt* plan, Test test) {
  for (Oid relid : pg::each<Oid>(plan->relationOids)) {
    if (test(relid)) return true;
  }
  return false;
}

PlannedStmt* with_gate(const PlannedStmt* plan) {
  auto* gate = pg::make_node<RangeTblEntry>();
  gate->rtekind = RTE_RELATION;
  gate->relid = own_gate();
  gate->relkind = RELKIND_RELATION;
  gate->rellockmode = kGateLock;
  gate->eref = makeAlias("gate", NIL);
  LockRelationOid(gate->relid, gate->rellockmode);
  PlannedStmt* gated = pg::shallow_copy(plan);
  gated->rtable = lappend(list_copy(plan->rtable), gate);
  return gated;
}

bool misses(Snapshot snapshot, TransactionId transaction) {
  return TransactionIdIsValid(transaction) && XidInMVCCSnapshot(transaction, snapshot) &&
         !TransactionIdIsCurrentTransactionId(transaction);
}

}  // namespace

bool is_moving(Oid relid) { return move_of(relid).moving; }

List* moving_tables() {
  List* tables = NIL;
  for (const auto& [relid, move] : moves().tables) {
    if (move.moving) tables = lappend_oid(tables, relid);
  }
  return tables;
}

int64 copying_attempt(Oid relid) { return move_of(relid).attempt; }

bool any_table_is_moving() { return catalog::active() && moves().any_moving; }

bool may_hold_strays(Oid relid) {
  const Move move = move_of(relid);
  return move.moving ||
         (TransactionIdIsValid(move.swept) && TransactionIdPrecedesOrEquals(TransactionXmin, move.swept));
}

bool any_table_may_hold_strays() { return catalog::active() && (moves().any_moving || moves().any_recent); }

Oid gate_relation(Gate gate) { return moves().gates.at(static_cast<size_t>(gate)); }

bool holds_gate() { return pg::is_locked_by_me(own_gate(), kGateLock); }

void hold_placement(Oid relid) {
  if (is_moving(relid)) LockRelationOid(own_gate(), kGateLock);
}

PlannedStmt* plan_behind_gate(Query* query, const char* text, int options, ParamListInfo parameters,
                              planner_hook_type next) {
  Query* untouched = nullptr;
  if (any_table_is_moving()) {
    pg::for_each<RangeTblEntry>(query, [](const RangeTblEntry* entry) {
      if (entry->rtekind == RTE_RELATION) hold_placement(entry->relid);
    });
    if (!holds_gate()) untouched = pg::copy(query);
  }
  PlannedStmt* plan = next(query, text, options, parameters);
  if (!any_table_may_hold_strays()) return plan;

  if (!any_relation(plan, is_moving)) {
    // The filter stays only while an old snapshot may need it.
    if (any_relation(plan, may_hold_strays)) plan->transientPlan = true;
    return plan;
  }
  if (untouched) {  // an inlined function brought the table in
    LockRelationOid(own_gate(), kGateLock);
    plan = next(untouched, text, options, parameters);
  }
  return with_gate(plan);
}

void check_snapshot_follows_switch(const QueryDesc* statement) {
  const EState* state = statement->estate;
  if (!catalog::active() || !moves().any_recent || state == nullptr || state->es_snapshot == nullptr ||
      !IsMVCCSnapshot(state->es_snapshot)) {
    return;
  }
  for (Relation relation : std::span(state->es_relations, state->es_range_table_size)) {
    if (relation) check_snapshot_follows_switch(RelationGetRelid(relation), state->es_snapshot);
  }
}

void check_snapshot_follows_switch(Oid relid, Snapshot snapshot) {
  if (!misses(snapshot, move_of(relid).switched)) return;
  ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
          errmsg("could not serialize access due to a concurrent change of placement"),
          errdetail("Rows of \"%s\" moved after this snapshot was taken.", get_rel_name(relid)),
          errhint("Run the transaction again."));
}

void renew_snapshot_after_switch(QueryDesc* statement) {
  const auto missed = [&](Oid relid) { return misses(statement->snapshot, move_of(relid).switched); };
  if (IsolationUsesXactSnapshot() || !any_table_may_hold_strays() ||
      !any_relation(statement->plannedstmt, missed))
    return;
  UnregisterSnapshot(std::exchange(statement->snapshot, RegisterSnapshot(GetTransactionSnapshot())));
}

void invalidate_move(const TriggerData& change) {
  CacheInvalidateRelcache(change.tg_relation);
  const Datum relid = pg::Row{change.tg_relation, change.tg_trigtuple}[kTable].value;
  if (SearchSysCacheExists1(RELOID, relid)) CacheInvalidateRelcacheByRelid(DatumGetObjectId(relid));
}

void install_moving_tables() {
  CacheRegisterRelcacheCallback(
      [](Datum /*unused*/, Oid relid) { stale |= !OidIsValid(relid) || relid == move_relation; }, 0);
}

}  // namespace colocate::executor
