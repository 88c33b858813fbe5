// Queries that DDL runs on each node, and that must see only that node's rows.
#pragma once

#include "colocate/pg/boundary.hpp"

namespace colocate::executor {

enum class OwnRows : uint8 {
  nothing,
  foreign_key_validation,  // of keys that hold on one node
  detachment,              // the same, for all keys that refer to a partition
  everything,              // a script that every node runs
};

inline OwnRows own_rows_scope = OwnRows::nothing;

template <class Work>
void with_own_rows(OwnRows scope, Work&& work) {
  const OwnRows outer = std::exchange(own_rows_scope, scope);
  pg::with_cleanup(work, [outer] { own_rows_scope = outer; });
}

// Whether PostgreSQL should plan this query as if there were no other node.
bool own_rows_only(const Query* query);

}  // namespace colocate::executor
