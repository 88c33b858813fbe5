// Which triggers of this database can be deferred. PostgreSQL does not tell which are queued.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::pg {

enum class Deferrable : uint8 { none, only_constraints, user_code };

Deferrable deferrable_triggers();

}  // namespace colocate::pg
