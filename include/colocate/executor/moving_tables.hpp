// What statements must know about tables whose placement is changing.
//
// Every plan over a moving table holds a gate, a lock that the switch takes exclusively. Locking the tables
// themselves would not do: transactions lock them in any order, so under load the switch would never get all.
// The gate is a relation in the plan's range table, so the plan cache waits for it and then replans.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::executor {

// Whether a job is working on the table.
bool is_moving(Oid relid);
bool any_table_is_moving();
List* moving_tables();  // OIDs

// Identifies the run of a job that may now copy rows into the table.
int64 copying_attempt(Oid relid);

// Whether a snapshot of this transaction may see rows of the table on this node that the node does not own.
bool may_hold_strays(Oid relid);
bool any_table_may_hold_strays();  // errs towards true

// The switch closes the first gate on all nodes before the second, so that no transaction is shut in between
// its coordinator and another node.
enum class Gate : uint8 { coordinators, fragments };
Oid gate_relation(Gate gate);

// The mode in which plans hold it.
inline constexpr LOCKMODE kGateLock = RowShareLock;

// Whether a plan of this transaction keeps a switch waiting.
bool holds_gate();

// If the table is moving, waits for a switch in progress and keeps off the next until the transaction ends.
// Code that reads or writes rows without a plan calls this between locking the table and reading its
// placement.
void hold_placement(Oid relid);

// Wraps the planner, so that the plan holds the gate if it needs to.
PlannedStmt* plan_behind_gate(Query* query, const char* text, int options, ParamListInfo parameters,
                              planner_hook_type next);

// Raises a serialization failure if a started statement reads a table whose rows came to this node, or left
// it, after its snapshot was taken.
void check_snapshot_follows_switch(const QueryDesc* statement);
void check_snapshot_follows_switch(Oid relid, Snapshot snapshot);

// For a statement that is about to start, and may have waited for a switch since it took its snapshot: gives
// it a new one, if its isolation level allows that.
void renew_snapshot_after_switch(QueryDesc* statement);

// The body of the trigger on colocate.catalog_move.
void invalidate_move(const TriggerData& change);

void install_moving_tables();

}  // namespace colocate::executor
