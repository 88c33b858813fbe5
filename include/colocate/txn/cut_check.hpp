// Telling whether snapshots that nodes took without the gate are a cut.
//
// They are if no node had a part in any distributed commit from before the first was asked for. While commits
// run, the coordinator first reads the gate's horizon. Each node waits for the commits up to it, and the
// snapshots are a cut unless a later commit has overtaken the call to one of them.
#pragma once

#include "colocate/txn/gate.hpp"

namespace colocate::txn {

// After this many checks have failed, a cut is taken inside the gate.
inline constexpr int kTriesWithoutGate = 3;

// What a node knew just after it took a snapshot. In microseconds.
struct Witness {
  int64 quiet_us;        // for how long it had had no part in a distributed commit
  int64 undisturbed_us;  // the same, leaving out the commits up to the horizon
};

// The node's side: one of these surrounds the taking of the snapshot.
class Observation {
 public:
  explicit Observation(const Horizon& horizon);
  Witness end() const;

 private:
  Ticket horizon_;
};

// The coordinator's side. Make it just before the first call.
class CutCheck {
 public:
  explicit CutCheck(bool is_retry);

  const Horizon& horizon() const { return horizon_; }

  // `age_us` is how long the node kept the witness to itself.
  bool accepts(const Witness& witness, int64 age_us = 0);

 private:
  int64 started_at_;
  Horizon horizon_{};
  bool met_commit_ = false;
};

}  // namespace colocate::txn
