// COPY between a client or a file and a table whose rows are on other nodes.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::executor {

// Runs a COPY statement and returns its number of rows, or nothing if PostgreSQL's own COPY is right for it.
std::optional<uint64> copy(const PlannedStmt* statement, const char* text, QueryEnvironment* environment);

// The two directions of the above. `table` is the locked relation that the statement names.
std::optional<uint64> copy_from(ParseState* parse, const CopyStmt* command, Relation table);
std::optional<uint64> copy_to(ParseState* parse, const PlannedStmt* statement, Relation table);

// For a command that PostgreSQL refuses before it touches a row: raises that error, in this version's words.
[[noreturn]] void refuse_copy(ParseState* parse, const CopyStmt* command);

}  // namespace colocate::executor
