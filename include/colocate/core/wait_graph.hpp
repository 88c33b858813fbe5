// Finding a deadlock among waits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace colocate::core {

struct Wait {
  int64_t waiter;
  int64_t holder;
};

// The shortest cycle that begins with waits[first] and uses no earlier wait, as indexes in order; or none.
// With the newest waits first, each cycle is thus found from its newest wait alone.
std::vector<size_t> cycle_from(std::span<const Wait> waits, size_t first);

}  // namespace colocate::core
