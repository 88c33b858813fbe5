#include "colocate/pg/names.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/relocate/calls.hpp"
#include "colocate/relocate/job_meter.hpp"
#include "colocate/relocate/locks.hpp"
#include "colocate/relocate/maintenance.hpp"
#include "colocate/relocate/online.hpp"
#include "colocate/relocate/receiver.hpp"
#include "colocate/relocate/strays.hpp"

namespace colocate::relocate {
namespace {

class Sweeper {
 public:
  Sweeper(const Job& job, JobMeter& meter, size_t tables) : job_(job), meter_(meter), tables_(tables) {}

  void sweep(const Transfer& transfer) {
    pg::Vector<NodeId> lose_all;
    pg::Vector<NodeId> lose_some;
    in_transaction([&] {
      lose_all = total_losers(transfer);
      lose_some = partial_losers(transfer);
    });
    if (!lose_all.empty()) empty(lose_all, transfer.relid);
    if (!lose_some.empty()) thin_out(lose_some, transfer);
    ++swept_;
  }

 private:
  void empty(std::span<const NodeId> nodes, Oid relid) {
    in_scratch_transaction([&] {
      List* table = lappend_oid(NIL, relid);
      const auto lock = [&](TimestampTz deadline) { lock_by(deadline, nodes, table); };
      int failures = 0;
      do {
        if (should_wait_for_users(failures)) wait_for_users(nodes, table);
      } while (!try_briefly(failures++, lock));
      update_job(job_.id, remote::Access::write, "bytes_freed = bytes_freed + $2::text::bigint",
                 pg::to_text(empty_table(nodes, relid)));
    });
  }

  void thin_out(std::span<const NodeId> nodes, const Transfer& transfer) {
    BlockNumber end = 0;
    BlockNumber blocks = 1;
    while (end < blocks) {
      const BlockNumber first = end;
      end += static_cast<BlockNumber>(
          std::min<int64>(meter_.slice_bytes() / BLCKSZ + 1, MaxBlockNumber - first));
      int64 bytes = 0;
      in_scratch_transaction([&] {
        for (const Swept& swept : delete_strays(nodes, transfer, first, end)) {
          bytes += swept.bytes;
          // Pages that were added later hold only rows that belong.
          if (first == 0) blocks = std::max(blocks, swept.table_blocks);
        }
        if (bytes == 0) return;
        update_job(job_.id, remote::Access::write, "bytes_reusable = bytes_reusable + $2::text::bigint",
                   pg::to_text(bytes));
      });
      const double done =
          (swept_ + std::min(1.0, static_cast<double>(end) / blocks)) / static_cast<double>(tables_);
      in_scratch_transaction([&] { meter_.advance(done, bytes); });
    }
    in_scratch_transaction([&] { vacuum_table(nodes, transfer.relid); });
  }

  const Job& job_;
  JobMeter& meter_;
  size_t tables_;
  int swept_ = 0;
};

}  // namespace

void verify_switch(const Job& job) {
  in_scratch_transaction([&] {
    JobMeter(job).enter("verifying", 0.65, 0.7);
    const StepRecord record = job.step_record();
    for (size_t i = 0; i < record.transfers.size(); ++i) {
      const Transfer& transfer = record.transfers[i];
      // To or from a reference table, rows are either copied or deleted, never both.
      if (!transfer.from.copies.empty() || !transfer.to.copies.empty()) continue;
      Tally left;
      const auto losers = nodes_where([&](NodeId node) { return transfer.loses(node); });
      for (const Tally& tally : count_strays(losers, transfer)) left += tally;
      check_tallies(transfer.relid, left, record.arrived[i]);
    }
    record_stage(job.id, Stage::verified, record);
  });
}

void clean_up(const Job& job) {
  const bool undoing = job.stage == Stage::marked;
  JobMeter meter(job);
  StepRecord record;
  in_transaction([&] {
    record = job.step_record();
    meter.enter(undoing ? "rolling back" : "cleaning up", undoing ? 0 : 0.7, undoing ? 0 : 1);
    // Batches of the attempt may still be on their way.
    if (undoing) mark_moving(record.relations, kNoAttempt);
  });
  if (undoing && !record.transfers.empty()) {
    in_scratch_transaction([&] { wait_for_receivers(); });
  }

  Sweeper sweeper(job, meter, record.transfers.size());
  for (const Transfer& transfer : record.transfers) sweeper.sweep(undoing ? transfer.reversed() : transfer);
  in_scratch_transaction([&] {
    mark_at_rest(record.relations);
    record_stage(job.id, Stage::unstarted, {});
    if (!undoing) update_job(job.id, remote::Access::write, "step = step + 1");
  });
}

}  // namespace colocate::relocate
