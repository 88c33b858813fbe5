// One server fires an INSERT's row triggers in the order of the rows. Nodes fire them for their own rows,
// which is the same unless the triggers of different keys share something, such as a sequence or an audit
// table.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::executor {

// Which row triggers may share something between keys, judging by their text.
struct TriggerOrder {
  bool before;
  bool after;

  explicit operator bool() const { return before || after; }
};
TriggerOrder trigger_order_of(const Query* insert);

}  // namespace colocate::executor
