// SQL for a relation that a query has made. The query itself may use parameters and temporary tables, so it
// cannot be repeated on other nodes.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::ddl {

// name, type and collation
const char* column_definition(const FormData_pg_attribute& column);

// Creates a table or materialized view like this new one, without rows.
const char* empty_copy_sql(Oid relid, const char* name, char persistence);

}  // namespace colocate::ddl
