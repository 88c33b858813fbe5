// Running SQL text on other nodes, for metadata and administration.
#pragma once

#include "colocate/pg/memory.hpp"
#include "colocate/remote/call.hpp"

namespace colocate::remote {

struct SqlResult {
  NodeId node;
  pg::Vector<pg::Vector<const char*>> rows;  // text values; null for NULL
};

enum class RunAs { caller, superuser };

// Runs one statement on all of `nodes` at once, this node in-process, with `parameters` as text for $1 and
// up. As superuser, search_path is pg_catalog alone.
pg::Vector<SqlResult> run_sql(std::span<const NodeId> nodes, Access access, RunAs user, const char* sql,
                              std::initializer_list<const char*> parameters = {});

// The same for this node alone, as the current user, with no call around it.
void run_sql_here(const char* sql, std::initializer_list<const char*> parameters = {});

}  // namespace colocate::remote
