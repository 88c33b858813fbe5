// WHERE CURRENT OF for tables on other nodes. Those send their rows ahead of the cursor's position, so the
// cursor carries each row's distribution key and address in hidden columns, and the write names the row by
// them. The copies of a reference table have other addresses, so there the primary key serves.
#pragma once

#include "colocate/pg/query.hpp"

namespace colocate::planner {

// Adds the keys to the output of a normalised cursor query that could be updated through. False if none.
bool add_cursor_keys(Query* cursor);

// Hides them again in the placed query.
void hide_cursor_keys(Query* placed);

// Whether the query is a write WHERE CURRENT OF a cursor.
bool is_positioned(const Query* query);

// If the write's table is on nodes, replaces CURRENT OF by comparisons with calls of colocate.cursor_key.
void name_current_row(Query* write);

bool is_cursor_key(const Node* expression);

// The value of one key column in the cursor's current row.
NullableDatum cursor_key(const char* cursor, Oid table, AttrNumber column);

// The addresses of a row of this node as the statement sees it, and as its recheck would.
Datum row_versions(Oid table, ItemPointerData address);

}  // namespace colocate::planner
