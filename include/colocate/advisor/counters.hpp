// What each node counts about the statements that it coordinates.
#pragma once

#include "colocate/advisor/shared_counters.hpp"
#include "colocate/core/placement_map.hpp"

namespace colocate::advisor {

enum class Reach : uint8 { routed, scattered, exchanged, replicated };

// Text that is cut to fit.
template <size_t kBytes>
struct ShortText {
  char text[kBytes];

  void assign(std::string_view value) {
    const int length = value.size() < kBytes ? static_cast<int>(value.size())
                                             : pg_mbcliplen(value.data(), kBytes, kBytes - 1);
    memcpy(text, value.data(), length);
    text[length] = '\0';
  }
};

struct StatementCounters {
  uint64 shape;
  uint64 query_id;
  Reach reach;
  int64 calls;
  int64 multi_node_calls;
  int64 nodes;
  int64 bytes;
  double milliseconds;
  ShortText<512>
      tables;  // the reference table written, or the distributed tables of an exchange, with commas
  ShortText<160> exchange;
  ShortText<1024> query;
};

struct Usage {
  int64 calls;
  int64 reads;
  double milliseconds;
};

struct TenantCounters {
  GroupId group;
  Token token;
  uint32 period;
  Usage total;
  Usage this_period;
  Usage last_period;
  ShortText<128> tenant;

  void advance_to(uint32 now) {
    if (now <= period) return;
    last_period = now == period + 1 ? this_period : Usage{};
    this_period = {};
    period = now;
  }
};

struct NodeCounters {
  NodeId node;
  int64 calls;
};

struct Counters {
  SharedCounters<StatementCounters, 256> statements;
  SharedCounters<TenantCounters, 256> tenants;
  SharedCounters<NodeCounters, 256> nodes;
};

extern bool track_statistics;

// Wraps the rest of ExecutorStart, so that the statement is timed if it counts.
void start_timed(QueryDesc* query, int eflags, ExecutorStart_hook_type next);

// Call before ExecutorEnd.
void count_statement(QueryDesc* query);

Counters& counters();

// The minute in which the current statement began.
inline uint32 current_period() {
  return static_cast<uint32>(GetCurrentStatementStartTimestamp() / USECS_PER_MINUTE);
}

}  // namespace colocate::advisor
