// ON CONFLICT must look on the node that owns a row's final key. So BEFORE INSERT triggers that may change
// the key fire early: on the coordinator, before the row is sent.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::executor {

// Judges by the text of the triggers. A change of key that it misses is refused when it happens.
bool needs_early_triggers(const Query* write);

// The body of colocate.fire_early(table, row): the row as the triggers leave it, or NULL if they skip it.
Datum fire_early(FunctionCallInfo fcinfo);

// The first marks an INSERT whose rows have been through that. Call the second once any write has started.
void mark_fired_early(Query* insert);
void skip_fired_triggers(const QueryDesc* write);

}  // namespace colocate::executor
