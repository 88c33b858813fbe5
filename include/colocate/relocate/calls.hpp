// Shorthands for the calls that relocations make.
#pragma once

#include "colocate/remote/fan_out.hpp"

namespace colocate::relocate {

using remote::answer_of;
using remote::ask_all;
using remote::call_all;
using remote::nodes_where;
using remote::reply_with;
using remote::start_all;

}  // namespace colocate::relocate
