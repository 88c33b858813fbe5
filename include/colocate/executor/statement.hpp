// The start of a statement whose plan may reach other nodes.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::executor {

// Wraps the rest of ExecutorStart. If the plan has fragment scans, it works out their reach, begins the
// txn::Statement and lets this node's own scans use its snapshot.
void start_statement(QueryDesc* query, int eflags, ExecutorStart_hook_type next);

// Records a finished plan's fragment scans (CustomScan nodes, anywhere in it) for start_statement.
// `reads_own_rows` says whether the plan also scans this node's home or reference tables. A `cursor` must
// take its snapshots when it opens.
void list_scans(PlannedStmt* plan, List* scans, bool reads_own_rows, bool cursor);

}  // namespace colocate::executor
