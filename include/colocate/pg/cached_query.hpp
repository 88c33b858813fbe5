// PostgreSQL's plan cache for a query that exists only as a rewritten tree.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::pg {

class CachedQuery {
 public:
  // Copies `query` and locks its relations. The entry lives until `owner` is reset.
  static CachedQuery* create(MemoryContext owner, const Query* query, const char* source_text,
                             int cursor_options);

  // A plan for these parameters, custom or generic as PostgreSQL sees fit, with its relations locked. It
  // stays valid until `user` is reset. Null once something the tree depends on has changed: the caller then
  // builds the tree again. Planning needs an active snapshot.
  PlannedStmt* plan(ParamListInfo parameters, MemoryContext user);

 private:
  CachedPlanSource* source_ = nullptr;
  int relations_ = 0;  // in the last plan, partitions included
  bool stale_ = false;
};

}  // namespace colocate::pg
