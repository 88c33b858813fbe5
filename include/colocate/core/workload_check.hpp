// The rules of the workload check.
#pragma once

#include "colocate/core/design_check.hpp"

namespace colocate::core::design {

enum class Measure { rows, statements };

// The greatest of several parts of a whole: a table's largest tenant, or the busiest node.
struct Largest {
  Measure measure;
  std::string name;
  double amount;
  double total;
  double parts;
};

struct TenantLoad {
  TableId table;
  Largest tenant;
  bool isolated;  // it has a shard to itself already
};

// The statements that write one reference table, or the executions of one join that moves rows.
struct StatementLoad {
  TableId table;
  std::string query;
  std::string exchange;
  double calls;
  double share;  // of the calls for a reference table, and of the time for a join
  double bytes;
  bool could_be_reference = false;  // the join's smallest table is small, and references no distributed one
};

struct Workload {
  Schema schema;  // only names and keys
  std::vector<TenantLoad> tenants;
  std::vector<Largest> nodes;
  std::vector<StatementLoad> reference_writes;
  std::vector<StatementLoad> exchanges;
};

std::vector<Finding> check(const Workload& workload);

}  // namespace colocate::core::design
