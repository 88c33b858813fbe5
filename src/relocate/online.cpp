#include "colocate/relocate/online.hpp"

#include "colocate/ddl/table_locks.hpp"
#include "colocate/pg/names.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/relocate/calls.hpp"
#include "colocate/relocate/feed.hpp"
#include "colocate/relocate/job_meter.hpp"
#include "colocate/relocate/locks.hpp"
#include "colocate/relocate/maintenance.hpp"
#include "colocate/relocate/neighbours.hpp"
#include "colocate/relocate/strays.hpp"
#include "colocate/txn/injection.hpp"

namespace colocate::relocate {
namespace {

// Catching up ends with a round this quick, or when rounds stop getting quicker.
constexpr long kQuickRoundMilliseconds = 20;

[[noreturn]] void start_over() {
  ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
          errmsg("tables or nodes changed while rows were being copied"));
  pg_unreachable();
}

// Everything that the copy relies on, as bytes.
std::string_view basis_of(const Relocation& relocation) {
  remote::Writer out;
  put_span(out, catalog::node_ids());
  for (Oid relid : pg::each<Oid>(relocation.relations())) out.put(relid);
  for (const Transfer& transfer : relocation.transfers()) {
    for (const Layout& layout : {transfer.from, transfer.to}) {
      put_span(out, layout.key);
      put_span(out, layout.copies);
      for (const core::Shard& shard : layout.shards) out.put(std::array<int64, 2>{shard.last, shard.owner});
    }
  }
  return out.view();
}

class OnlineCopy {
 public:
  OnlineCopy(const Job& job, const Relocation& relocation, const StepRecord& record, int64 attempt)
      : job_(job), relocation_(relocation), record_(record), meter_(job), feed_(record.transfers, attempt) {}

  void copy() {
    meter_.enter("copying", 0, 0.55);
    run_round(true);
    meter_.enter("checking the copy", 0.55, 0.6);
    for (size_t i = 0; i < record_.transfers.size(); ++i)
      inspect(record_.transfers[i], feed_.traffic()[i].sent);
  }

  // Leaves the gates closed until the transaction ends.
  void switch_over(std::string_view basis) {
    int failures = 0;
    const auto approach = [&] {
      if (should_wait_for_users(failures)) {
        meter_.enter("waiting for transactions", 0.6, 0.6);
        wait_for_gate_holders();
      }
      meter_.enter("catching up", 0.6, 0.65);
      return catch_up();
    };
    do {
      // During a long catch-up a large write may have begun, which must not end inside the pause.
      if (approach() > switch_lock_timeout) approach();
    } while (!close_gates(failures++));
    AcceptInvalidationMessages();
    if (basis_of(relocation_) != basis) start_over();
    check_still_possible(relocation_);
    run_round(false);
    feed_.close();

    for (size_t i = 0; i < record_.transfers.size(); ++i) {
      check_tallies(record_.transfers[i].relid, feed_.traffic()[i].sent, feed_.traffic()[i].stored);
      record_.arrived.push_back(feed_.traffic()[i].stored);
    }
    relocation_.apply();
    mark_switched(record_.relations);
    record_stage(job_.id, Stage::switched, record_);
  }

  TimestampTz paused_at() const { return paused_at_; }

 private:
  // Only the first round keeps to the job's rate: later ones must outrun the writers.
  void run_round(bool first) {
    MemoryContext slice = pg::new_context(CurrentMemoryContext, "colocate slice");
    pg::in_context(slice, [&] {
      feed_.start_round();
      FeedProgress progress;
      do {
        MemoryContextReset(slice);
        progress = feed_.advance(first ? meter_.slice_bytes() : PG_INT64_MAX);
        const double done =
            static_cast<double>(progress.pages_read) / static_cast<double>(progress.pages + 1);
        if (first) meter_.advance(done, progress.bytes, progress.rows);
      } while (!progress.finished());
    });
    MemoryContextDelete(slice);
  }

  // Reads the copies back. Later rounds account for each row that they add or remove.
  void inspect(const Transfer& transfer, const Tally& sent) {
    const auto receivers = nodes_where([&](NodeId node) { return transfer.receives(node); });
    Tally found;
    for (const Tally& tally : count_strays(receivers, transfer.reversed())) found += tally;
    check_tallies(transfer.relid, sent, found);
    if (found.rows > 0) analyze_table(total_losers(transfer.reversed()), transfer.relid);
  }

  // Returns the milliseconds that it took.
  long catch_up() {
    long total = 0;
    for (long previous = std::numeric_limits<long>::max();;) {
      const TimestampTz start = GetCurrentTimestamp();
      run_round(false);
      const long took = TimestampDifferenceMilliseconds(start, GetCurrentTimestamp());
      total += took;
      if (took <= kQuickRoundMilliseconds || took >= previous) return total;
      previous = took;
    }
  }

  bool close_gates(int failures) {
    paused_at_ = GetCurrentTimestamp();
    return try_briefly(failures, [&](TimestampTz deadline) {
      close_gates_by(deadline);
      with_lock_deadline(deadline, [&] { relocation_.hold_metadata(); });
    });
  }

  const Job& job_;
  const Relocation& relocation_;
  StepRecord record_;
  JobMeter meter_;
  Feed feed_;
  TimestampTz paused_at_ = 0;
};

}  // namespace

void copy_and_switch(const Job& job) {
  const int64 attempt = job.id << 32U | (job.attempts + 1);
  Relocation relocation;
  StepRecord record{};
  in_transaction([&] {
    relocation = job.relocation();
    if (relocation.group && relocation.group->id != kNewGroup && !catalog::read_group(relocation.group->id)) {
      relocation = {};  // its tables have been dropped
    }
    relocation.hold_metadata();
    if (relocation.is_outdated()) {
      ereport(
          ERROR, errcode(ERRCODE_OBJECT_IN_USE),
          errmsg("the shards of colocation group %d changed after the job was planned", relocation.group->id),
          errdetail("The job would undo that change. Start it again."));
    }
    record.relations = relocation.relations();
    mark_moving(record.relations, attempt);
    record_stage(job.id, Stage::marked, record);
    update_job(job.id, remote::Access::write, "attempts = attempts + 1, phase = 'waiting for transactions'");
  });
  txn::injection_point("marked");
  // Those that began before the mark have plans without the filter and the gate.
  in_transaction([&] { wait_for_users(catalog::node_ids(), record.relations); });

  std::string_view basis;
  TimestampTz paused_at = 0;
  in_transaction([&] {
    if (!equal(relocation.relations(), record.relations)) start_over();
    check_still_possible(relocation);
    basis = basis_of(relocation);
    record.transfers = relocation.transfers();
    record_stage(job.id, Stage::marked, record);
  });
  in_transaction([&] {
    // This also opens the transaction on every node, so that none can restart unnoticed.
    ddl::lock_everywhere(record.relations, AccessShareLock);
    OnlineCopy copy(job, relocation, record, attempt);
    copy.copy();
    copy.switch_over(basis);
    paused_at = copy.paused_at();
  });
  ereport(LOG, errmsg("job %s switched, pausing statements for %ld ms", pg::to_text(job.id),
                      TimestampDifferenceMilliseconds(paused_at, GetCurrentTimestamp())));
}

}  // namespace colocate::relocate
