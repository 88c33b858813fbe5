// The cut of all nodes that a query takes for itself and for its STABLE functions, whose queries run under
// the same snapshot and may read anywhere.
#pragma once

#include "colocate/txn/cut.hpp"

namespace colocate::txn {

struct SharedCut {
  CutId cut;
  CommandId sees_before;  // the coordinator's
};

// Both last as long as the current memory context. The first moves `snapshot`, which nothing has read
// through, forward to the cut; unless can_take_cuts, it does nothing.
void share_cut(Snapshot snapshot);
void attach_cut(Snapshot snapshot, SharedCut cut);

std::optional<SharedCut> shared_cut(Snapshot snapshot);

}  // namespace colocate::txn
