// The parts of PostgreSQL's writing machinery that differ between versions or take several steps.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::pg {

// The INSERT, UPDATE, DELETE and MERGE queries in `query`: itself and its modifying CTEs.
List* writes_in(const Query* query);

// The ModifyTable nodes of a plan.
List* modify_plans(const PlannedStmt* plan);

// The ModifyTableState nodes of a started statement.
List* modify_nodes(const QueryDesc* statement);

inline Oid target_of(const Query* write) { return rt_fetch(write->resultRelation, write->rtable)->relid; }

// Whether `write` can do `operation`, counting ON CONFLICT and the actions of a MERGE.
bool performs(const Query* write, CmdType operation);

inline std::span<Trigger> triggers_of(const TriggerDesc* triggers) {
  if (!triggers) return {};
  return {triggers->triggers, static_cast<size_t>(triggers->numtriggers)};
}

// Visit a table and its partitions, or their triggers.
void for_each_member(Oid table, const std::function<void(Relation)>& visit);
void for_each_trigger(Oid table, const std::function<void(const Trigger&)>& visit);

inline bool is_statement_trigger(const Trigger& trigger) {
  return !TRIGGER_FOR_ROW(trigger.tgtype) &&
         (trigger.tgtype & (TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE)) != 0;
}

// For a trigger with a transition table, which has exactly one event.
inline CmdType operation_of(const Trigger& trigger) {
  if (TRIGGER_FOR_INSERT(trigger.tgtype)) return CMD_INSERT;
  return TRIGGER_FOR_UPDATE(trigger.tgtype) ? CMD_UPDATE : CMD_DELETE;
}

// The first statement trigger that asks for the old rows, or else the new rows, of `operation`. May be null.
const Trigger* transition_reader(const TriggerDesc* triggers, CmdType operation, bool old_rows);

// What ExecutorFinish does first. It does no harm to do it twice.
void finish_modifying_ctes(EState* state);

// Where the statement finds the AFTER STATEMENT triggers of `table`, opened now if need be.
ResultRelInfo* trigger_target(EState* state, Oid table);

// A query that has only a target, which it locks.
Query* empty_write(Oid table, CmdType operation, Bitmapset* updated_columns);

// Store a row and its index entries, without triggers or checks other than the indexes' own. The first
// returns the indexes whose deferred constraints need a recheck.
List* insert_row(EState* state, ResultRelInfo* target, TupleTableSlot* row);
void update_row(EState* state, ResultRelInfo* target, ItemPointer position, TupleTableSlot* row);

// The second half of insert_row, for a row that is already stored.
List* index_row(EState* state, ResultRelInfo* target, TupleTableSlot* row);

// An executor state with the range table of `query`, and nothing open.
EState* executor_state_for(const Query* query);

// Closes what the state has opened, and frees it.
void release(EState* state);

}  // namespace colocate::pg
