// What a function is written in, and the words of its body.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::pg {

enum class Language : uint8 { compiled, sql, plpgsql, other };

// `other` too if the function has been dropped.
Language language_of(Oid function);

struct FunctionSource {
  const char* text;  // empty if the function has a `tree`
  const char* tree;  // a BEGIN ATOMIC or RETURN body, for stringToNode; otherwise null
};

// None if the function has been dropped.
std::optional<FunctionSource> source_of(Oid function);

// Whether `test` holds for some word of `text`, in lower case, or for a name in quotes. Comments and strings
// count too, so callers must err on the side of a match.
bool any_word(const char* text, const std::function<bool(const char*)>& test);

// Both look in all schemas. Views count as tables, and PostgreSQL's own do not.
bool any_table_named(const char* name, const std::function<bool(Oid)>& test);
bool any_function_named(const char* name, const std::function<bool(Oid)>& test);

}  // namespace colocate::pg
