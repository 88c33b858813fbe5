// A fragment's inputs, on the node that runs it.
#pragma once

#include "colocate/executor/fragment_cache.hpp"
#include "colocate/executor/input_statistics.hpp"

namespace colocate::executor {

class InputRows {
 public:
  // Reads the names of the inputs from the request.
  InputRows(remote::Reader& request, const CachedFragment& fragment);

  void add(std::string_view frames);

  // Pulls the files that the frames named. Gives the inputs, or null if there are none. With `estimated`,
  // they claim as many rows as the coordinator expects.
  QueryEnvironment* complete(bool estimated);

  // As CachedFragment::plan, with these inputs' statistics in the planner's reach.
  PlannedStmt* plan(CachedFragment& fragment, ParamListInfo parameters, QueryEnvironment* environment);

  // Copies into tuplestores the inputs that `plan` reads with PostgreSQL's own scan.
  void prepare_for(const PlannedStmt* plan);

  void close();

  // The rows of an input in the environment that complete gave.
  static const RowBlocks& rows_of(QueryEnvironment* environment, const char* name);

  // Of an input of the fragment that is being planned; null if it has no rows.
  static InputStatistics* statistics_of(const char* name);

 private:
  struct Store {
    EphemeralNamedRelationData relation;  // first, so that the environment leads to the store
    RowBlocks blocks;
    uint64 rows;
    InputStatistics* statistics;
  };

  pg::Vector<Store*> stores_;  // null for an input that the query does not read
  pg::Vector<std::string_view> tickets_;
};

}  // namespace colocate::executor
