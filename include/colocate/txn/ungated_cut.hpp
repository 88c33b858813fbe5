// A read of several nodes that skips the gate. Each node takes a snapshot of its own, and reports with its
// first rows how long it has had no part in a distributed commit. If all were quiet from before the first
// call was sent, the snapshots are a cut. Otherwise the calls are made again, through the gate, before any
// row is used.
#pragma once

#include "colocate/pg/memory.hpp"
#include "colocate/txn/stamp.hpp"

namespace colocate::txn {

class UngatedCut {
 public:
  // `take_cut` returns the stamp for a cut through the gate.
  using Fallback = Stamp (*)(void* statement);
  UngatedCut(Fallback take_cut, void* statement) : take_cut_(take_cut), statement_(statement) {}

  ~UngatedCut();

  // Whether start() may still be used.
  bool is_open() const { return !settled_; }

  remote::Call* start(NodeId node, Stamp stamp, const remote::Service& service, remote::Access access,
                      std::string_view request);

  // Makes the calls again through the gate, unless they have been checked.
  void give_up();

 private:
  class Attempt;

  void check();
  void settle();

  const Fallback take_cut_;
  void* const statement_;
  pg::Vector<Attempt*> attempts_;
  int64 started_at_ = 0;
  bool settled_ = false;
};

}  // namespace colocate::txn
