// The rules of the design check.
#pragma once

#include "colocate/core/design.hpp"

namespace colocate::core::design {

enum class Severity { error, warning, info };

const char* to_string(Severity severity);

inline constexpr TableId kNoTable = SIZE_MAX;

struct Finding {
  Severity severity;
  const char* code;
  TableId table;
  std::string message;
  std::string fix;
  std::string sql;  // empty when no statement mends it
};

// The gravest first, and otherwise parents before their children.
std::vector<Finding> check(const Design& design, int64_t large_bytes);

std::string format_bytes(double bytes);

}  // namespace colocate::core::design
