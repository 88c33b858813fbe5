// PostgreSQL's COPY machinery, as far as it differs between versions.
#pragma once

#include "colocate/pg/postgres.hpp"

extern "C" {
#include "commands/copy.h"
#include "commands/copyfrom_internal.h"
}

namespace colocate::pg {

// Adds `table` to the range table, as the target of an insert into `columns` (numbers). Raises an error if
// the user may not do that.
ParseNamespaceItem* add_insert_target(ParseState* parse, Relation table, const List* columns);

// An INSERT of one row of NULLs into the only relation of `parse`.
Query* insert_of_nulls(ParseState* parse, Relation table);

// Where COPY keeps the compiled default of a column, or null if it will not evaluate one.
ExprState** default_of(CopyFromState copy, AttrNumber column);

// Reads the next row that ON_ERROR does not skip into the arrays of `row`, in the current memory context,
// which must be the per-tuple memory of `context`. False at the end.
bool read_copy_row(CopyFromState copy, ExprContext* context, TupleTableSlot* row);

// Tells the client how many rows ON_ERROR skipped.
void report_skipped_rows(CopyFromState copy);

// Whether the current subtransaction created or truncated the table.
bool is_new_in_subtransaction(Relation table);

// Whether COPY TO takes this relation by name.
inline bool can_copy_out(Relation relation) {
  return relation->rd_rel->relkind == RELKIND_RELATION ||
         (PG_VERSION_NUM >= 180000 && relation->rd_rel->relkind == RELKIND_MATVIEW);
}

// COPY `query` TO the destination that `command` names, with `options`. Returns the number of rows.
uint64 copy_out(ParseState* parse, RawStmt* query, const CopyStmt* command, List* options);

}  // namespace colocate::pg
