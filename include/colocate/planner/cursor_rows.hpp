// WHERE CURRENT OF for tables on other nodes. Those send their rows ahead of the cursor's position, so the
// cursor carries each row's primary key in hidden columns, and the write names the row by it.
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
Datum cursor_key(const char* cursor, Oid table, AttrNumber column);

}  // namespace colocate::planner
