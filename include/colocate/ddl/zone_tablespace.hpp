// The tablespace of a table's zone is the default for its new indexes.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::ddl {

// Names it in a CREATE INDEX or ALTER TABLE that names none, unless default_tablespace is set. Each node does
// this to its own copy of the statement.
void use_zone_tablespace(Node* statement);

}  // namespace colocate::ddl
