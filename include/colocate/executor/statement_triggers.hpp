// Statement triggers of a write that runs as a fragment: they fire once, on the node that planned it, and
// their transition tables hold the rows of all its nodes.
#pragma once

#include "colocate/executor/hidden_triggers.hpp"

namespace colocate::executor {

// Lives in the memory context that is current at find(). The surrounding statement must
// queue AFTER triggers: it is not a SELECT, or it has modifying CTEs.
class StatementTriggers {
 public:
  // For the writes in `fragment`, modifying CTEs included. Null if there is nothing to fire; otherwise the
  // fragment must not run as a lone write.
  static StatementTriggers* find(const Query* fragment);

  // Call before the fragment starts, even if it then has no node to run on.
  void fire_before();

  // Call when the fragment has ended on all the `nodes` that ran it.
  void queue_after(std::span<const NodeId> nodes);

 private:
  List* writes_ = NIL;  // of Query
  bool cascades_ = false;
};

}  // namespace colocate::executor
