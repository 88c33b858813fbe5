// The text of a statement without its values.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace colocate::core {

// Replaces literals by parameters, drops comments and joins the lines. Any text is accepted.
std::string mask_literals(std::string_view sql);

// Equal for statements that differ only in values, parameters, spacing and comments. Never zero.
uint64_t shape_of(std::string_view sql);

// pg_stat_statements puts parameters where only a literal may stand, as in `interval $1`. Given the offset of
// such a parameter, returns a statement that means the same and parses; or nothing if it is not one.
std::string repair_parameter(std::string_view sql, size_t offset);

}  // namespace colocate::core
