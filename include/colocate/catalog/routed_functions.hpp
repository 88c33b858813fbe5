// Functions and procedures whose calls go whole to the owner of one argument. The mark is a security label,
// so it reaches every node, survives CREATE OR REPLACE and is dumped, all as the function is.
#pragma once

#include "colocate/catalog/cache.hpp"

namespace colocate::catalog {

struct FunctionRoute {
  const Table* table;  // the argument is a value of its key
  int argument;        // among the input arguments, from 0
};

// None if the function has no mark, or its table no longer has a key of the argument's type. A call gives the
// same result on any node, so it then simply runs where it is made.
std::optional<FunctionRoute> function_route(Oid function);

// `argument` is a name or $n; null removes the mark. Without a table, takes one of the default group.
void route_function(Oid function, const char* argument, Oid table);

void register_function_labels();

}  // namespace colocate::catalog
