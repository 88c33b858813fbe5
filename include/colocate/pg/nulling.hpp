// From PostgreSQL 16 a Var lists the outer joins that may null it. Trees are rearranged without these marks,
// and get them back before they are planned. Both functions cover all levels.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::pg {

void remove_nulling_marks(Query* query);

// Also drops what is left of joins and tables that have gone to another query.
void ready_for_planning(Query* query);

}  // namespace colocate::pg
