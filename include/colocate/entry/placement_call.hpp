// Defining an SQL-callable function that runs on the home node, wherever it is called.
#pragma once

#include "colocate/entry/arguments.hpp"
#include "colocate/pg/boundary.hpp"

namespace colocate::entry {

// The function must return one value.
Datum run_on_home(FunctionCallInfo fcinfo, Datum (*body)(Arguments));

// Raises an error unless the argument is one of Citus's transfer modes. All of them move rows online.
void check_transfer_mode(Arguments arguments, int position);

}  // namespace colocate::entry

#define COLOCATE_HOME_FUNCTION(name)                                      \
  static Datum name##_on_home(Arguments arguments);                       \
  COLOCATE_FUNCTION(name) { return run_on_home(fcinfo, name##_on_home); } \
  static Datum name##_on_home([[maybe_unused]] Arguments arguments)
