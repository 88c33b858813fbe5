// Which of the user's functions may read or write tables. Such code depends on the order in which it runs, so
// nodes must not run it at the same time.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::executor {

// Whether `test` holds for a word of the function or of those it may call. True too if one cannot be read.
bool any_word_reached(Oid function, const std::function<bool(const char*)>& test);

// False only if that is certain: the function is compiled, or it is SQL or PL/pgSQL that names no table,
// builds no command and calls no function that may. currval, lastval and set_config count as tables: the
// nodes share their state.
bool may_use_tables(Oid function);

bool calls_table_user(const void* tree);

// Whether the tree calls such a function that is volatile, and so sees its own statement's work.
bool calls_volatile_table_user(const void* tree);

// Whether it calls one that may write.
bool calls_writer(const void* tree);

// Whether it draws random numbers that the session expects to repeat.
bool calls_seeded_random(const void* tree);

// The row triggers that a write to a table can fire, on its partitions and through its cascades too.
struct RowTriggers {
  bool before_use_tables;  // while the statement writes; CHECK constraints and WHEN count
  bool after_use_tables;   // once it has written, as cascades do
  bool any_after;          // the checks of constraints count
};
RowTriggers row_triggers_of(const List* tables);

// Whether the actions of foreign keys on `table` can reach a statement trigger.
bool cascades_to_statement_triggers(Oid table);

}  // namespace colocate::executor
