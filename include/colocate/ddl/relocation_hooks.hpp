// What DDL needs from relocation, which is a later folder. entry/relocation.cpp fills these in.
#pragma once

#include "colocate/catalog/rows.hpp"

namespace colocate::ddl {

struct RelocationHooks {
  // Gives a table (with its partitions) this placement and moves its rows, in the caller's transaction, on
  // the home node. It ignores foreign keys and never leaves the table pending.
  void (*place)(Oid relid, const catalog::Placement& placement);

  // Waits, or raises an error, until no row of the table is on a node that does not own it. Called on the
  // home node before the table is locked for DDL or TRUNCATE. InvalidOid stands for all tables.
  void (*await_rest)(Oid relid);
};

inline RelocationHooks relocation_hooks{};

}  // namespace colocate::ddl
