// A node that runs a fragment fires no statement trigger for it, nor for the actions of foreign keys that it
// sets off. It keeps what the sender needs to fire them.
#pragma once

#include "colocate/core/placement_map.hpp"
#include "colocate/pg/memory.hpp"

namespace colocate::executor {

// Call between ExecutorStart and ExecutorRun of a fragment that writes, in-process too.
void hide_statement_triggers(QueryDesc* fragment);

// Call the first for every statement that has started, and let the second finish every statement.
void hide_triggers_of_cascade(QueryDesc* statement);
void finish_statement(QueryDesc* statement, ExecutorFinish_hook_type next);

// The rest is for the sender, once the fragment has ended.

enum class Side : uint8 { old_rows, new_rows };

// Whether a statement trigger asks for this transition table, in which case nodes keep its rows.
bool has_transition_table(const TriggerDesc* triggers, CmdType operation, Side side);

// Calls `visit` with each row that `node` has kept. It then forgets them.
void fetch_transition_rows(NodeId node, Relation table, CmdType operation, Side side,
                           const std::function<void(TupleTableSlot*)>& visit);

// What the actions of foreign keys did to one table.
struct Cascade {
  Oid table;
  CmdType operation;
  Bitmapset* updated_columns;
  pg::Vector<NodeId> nodes;
};

// Whether the actions of foreign keys on `table` can reach a statement trigger, in which case nodes keep
// their cascades.
bool cascades_to_statement_triggers(Oid table);

// The cascades of the last such fragment on each of `nodes`, which then forget them.
pg::Vector<Cascade> fetch_cascades(std::span<const NodeId> nodes);

}  // namespace colocate::executor
