// A read of several nodes that pins no snapshots. Each node takes its own as the call arrives, and reports on
// it.
//
// Without the gate, the report comes with the first rows and says how long the node has had no part in a
// distributed commit. If all were quiet from before the first call was sent, the snapshots are a cut. With
// the gate, the reports come at once, and the gate is held until they are in. If the snapshots are no cut,
// the calls are made again on pinned ones, before any row is used.
#pragma once

#include "colocate/pg/memory.hpp"
#include "colocate/txn/stamp.hpp"

namespace colocate::txn {

class OneRoundCut {
 public:
  // `take_cut` returns the stamp for pinned snapshots.
  using Fallback = Stamp (*)(void* statement);
  OneRoundCut(Fallback take_cut, void* statement, bool gated)
      : take_cut_(take_cut), statement_(statement), gated_(gated) {}

  ~OneRoundCut();

  // Whether start() may still be used.
  bool is_open() const { return !settled_; }

  remote::Call* start(NodeId node, Stamp stamp, const remote::Service& service, remote::Access access,
                      std::string_view request);

  // Makes the calls again on pinned snapshots, unless they have been checked.
  void give_up();

 private:
  class Attempt;

  void check();
  void retry(bool repeatable);
  void settle();

  const Fallback take_cut_;
  void* const statement_;
  const bool gated_;
  std::optional<Ticket> ticket_;
  pg::Vector<Attempt*> attempts_;
  int64 started_at_ = 0;
  bool settled_ = false;
};

}  // namespace colocate::txn
