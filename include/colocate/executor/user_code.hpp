// Which of the user's functions may read or write tables. Such code depends on the order in which it runs, so
// nodes must not run it at the same time.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::executor {

// False only if that is certain: the function is compiled, or it is SQL or PL/pgSQL that names no table,
// builds no command and calls no function that may. currval, lastval and set_config count as tables: the
// nodes share their state.
bool may_use_tables(Oid function);

bool calls_table_user(const void* tree);

// Whether the tree calls such a function that is volatile, and so sees its own statement's work.
bool calls_volatile_table_user(const void* tree);

// Whether writing to the table, its partitions or the tables that it cascades to may fire a row trigger that
// uses tables.
bool has_row_triggers_using_tables(Oid table);

}  // namespace colocate::executor
