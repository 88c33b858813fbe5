// A fragment's inputs, on the node that runs it.
#pragma once

#include "colocate/executor/fragment_cache.hpp"

namespace colocate::executor {

class InputRows {
 public:
  // Reads the names of the inputs from the request.
  InputRows(remote::Reader& request, const CachedFragment& fragment);

  void add(std::string_view frames);

  // Pulls the files that the frames named. Gives the inputs, or null if there are none. With `estimated`,
  // they claim as many rows as the coordinator expects.
  QueryEnvironment* complete(bool estimated);

  void close();

 private:
  struct Store {
    EphemeralNamedRelation relation;
    remote::RowCodec codec;
    TupleTableSlot* row;
    Tuplestorestate* rows;
  };

  pg::Vector<Store*> stores_;  // null for an input that the query does not read
  pg::Vector<std::string_view> tickets_;
};

}  // namespace colocate::executor
