// The parts of PostgreSQL's writing machinery that differ between versions or take several steps.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::pg {

// The INSERT, UPDATE, DELETE and MERGE queries in `query`: itself and its modifying CTEs.
List* writes_in(const Query* query);

// The ModifyTableState nodes of a started statement.
List* modify_nodes(const QueryDesc* statement);

inline Oid target_of(const Query* write) { return rt_fetch(write->resultRelation, write->rtable)->relid; }

// Whether `write` can do `operation`, counting ON CONFLICT and the actions of a MERGE.
bool performs(const Query* write, CmdType operation);

inline std::span<Trigger> triggers_of(const TriggerDesc* triggers) {
  if (!triggers) return {};
  return {triggers->triggers, static_cast<size_t>(triggers->numtriggers)};
}

// Store a row and its index entries, without triggers or checks other than the indexes' own. The first
// returns the indexes whose deferred constraints need a recheck.
List* insert_row(EState* state, ResultRelInfo* target, TupleTableSlot* row);
void update_row(EState* state, ResultRelInfo* target, ItemPointer position, TupleTableSlot* row);

// An executor state with the range table of `query`, and nothing open.
EState* executor_state_for(const Query* query);

// Closes what the state has opened, and frees it.
void release(EState* state);

}  // namespace colocate::pg
