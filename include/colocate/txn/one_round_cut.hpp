// A read of several nodes that pins no snapshots. Each node takes its own as the call arrives, and its
// witness (cut_check.hpp) comes with the first rows. If the snapshots are no cut, the calls are made again
// before any row is used, in the end on pinned ones.
#pragma once

#include "colocate/pg/memory.hpp"
#include "colocate/txn/stamp.hpp"

namespace colocate::txn {

class OneRoundCut {
 public:
  // `stamp` has no cut. `nodes` are connected, and outlive this object.
  OneRoundCut(const Stamp& stamp, std::span<const NodeId> nodes) : stamp_(stamp), nodes_(nodes) {}
  ~OneRoundCut();

  remote::Call* start(NodeId node, const remote::Service& service, std::string_view request);
  remote::Call* start_here(Statement::LocalRead read, std::string_view request);

  // Makes the calls again on pinned snapshots, unless they have been checked. Returns the cut, if there is
  // one.
  CutId give_up();

 private:
  class Attempt;

  remote::Call* add(Attempt* attempt);
  void begin(Attempt& attempt);
  bool is_cut();
  void check();
  void settle();

  Stamp stamp_;
  const std::span<const NodeId> nodes_;
  pg::Vector<Attempt*> attempts_;
  std::optional<CutCheck> check_;
  CutId own_pin_ = 0;
  Witness own_witness_{};
  int64 own_pinned_at_ = 0;
  const bool had_written_ = TransactionIdIsValid(GetTopTransactionIdIfAny());
  bool settled_ = false;
};

}  // namespace colocate::txn
