#include "colocate/relocate/feed.hpp"

#include "colocate/pg/changed_blocks.hpp"
#include "colocate/relocate/calls.hpp"
#include "colocate/relocate/page_diff.hpp"

extern "C" {
#include "storage/bufmgr.h"
}

namespace colocate::relocate {
namespace {

constexpr int64 kPagesPerSlice = 4096;

struct TransferTraffic {
  size_t transfer;
  Traffic traffic;
};

struct SourceTable {
  size_t number;  // among the job's transfers
  Transfer transfer;
  pg::BlockList blocks;     // to read in this round, sorted
  pg::BlockList unsettled;  // to read in the next
};

// One pass over one table's blocks. Removals come first, or a new version could clash with the old in a
// unique index.
struct Pass {
  SourceTable* table;
  RowAction action;
  size_t position;
};

// A sender's side of the feed.
class Source {
 public:
  Source(int64 attempt, remote::Reader& transfers) : attempt_(attempt) {
    for (size_t number = 0; !transfers.empty(); ++number) {
      const Transfer transfer = get_transfer(transfers);
      if (transfer.sends(catalog::this_node())) tables_.push_back({number, transfer});
    }
  }

  void start_round() {
    pg::Vector<Relation> relations;
    for (const SourceTable& table : tables_)
      relations.push_back(table_open(table.transfer.relid, AccessShareLock));
    UnregisterSnapshotFromOwner(previous_, TopTransactionResourceOwner);
    previous_ =
        std::exchange(current_, RegisterSnapshotOnOwner(GetLatestSnapshot(), TopTransactionResourceOwner));
    choose_blocks(relations, std::exchange(mark_, pg::mark_log()));
    for (Relation relation : relations) table_close(relation, NoLock);

    passes_.clear();
    progress_ = {};
    for (SourceTable& table : tables_) {
      if (table.blocks.empty()) continue;
      passes_.push_back({&table, RowAction::insert});
      if (previous_) passes_.push_back({&table, RowAction::remove});
      progress_.pages += std::ssize(table.blocks) * (previous_ ? 2 : 1);
    }
  }

  void advance(int64 byte_limit, remote::Request& request) {
    progress_.rows = progress_.bytes = 0;
    const int64 page_limit = progress_.pages_read + kPagesPerSlice;
    pg::Vector<TransferTraffic> traffic;
    while (!passes_.empty() && progress_.bytes < byte_limit && progress_.pages_read < page_limit) {
      Pass& pass = passes_.back();
      traffic.push_back({pass.table->number, run(pass, byte_limit - progress_.bytes, page_limit)});
      progress_.rows += std::abs(traffic.back().traffic.sent.rows);
      progress_.bytes += traffic.back().traffic.bytes;
      if (pass.position == pass.table->blocks.size()) passes_.pop_back();
    }
    remote::Writer reply;
    reply.put(progress_);
    put_span<TransferTraffic>(reply, traffic);
    request.reply(reply.view());
  }

  void close() {
    UnregisterSnapshotFromOwner(previous_, TopTransactionResourceOwner);
    UnregisterSnapshotFromOwner(current_, TopTransactionResourceOwner);
  }

 private:
  void choose_blocks(std::span<const Relation> relations, XLogRecPtr previous_mark) {
    pg::Vector<pg::BlockList*> lists;
    uint64 table_bytes = 0;
    for (size_t i = 0; i < tables_.size(); ++i) {
      tables_[i].blocks.swap(tables_[i].unsettled);
      tables_[i].unsettled.clear();
      lists.push_back(&tables_[i].blocks);
      table_bytes += uint64{RelationGetNumberOfBlocks(relations[i])} * BLCKSZ;
    }
    const bool logged = previous_ && mark_ - previous_mark < table_bytes &&
                        pg::find_changed_blocks(previous_mark, mark_, relations, lists);
    for (size_t i = 0; i < tables_.size(); ++i) {
      pg::BlockList& blocks = *lists[i];
      if (!logged || !RelationIsPermanent(relations[i])) {
        blocks.resize(RelationGetNumberOfBlocks(relations[i]));
        std::iota(blocks.begin(), blocks.end(), 0);
        continue;
      }
      std::ranges::sort(blocks);
      blocks.erase(std::unique(blocks.begin(), blocks.end()), blocks.end());
    }
  }

  Traffic run(Pass& pass, int64 byte_limit, int64 page_limit) {
    SourceTable& table = *pass.table;
    const bool adding = pass.action == RowAction::insert;
    Relation relation = table_open(table.transfer.relid, AccessShareLock);
    RowSender sender(relation, table.transfer, pass.action, attempt_);
    PageDiff page(relation, adding ? current_ : previous_, adding ? previous_ : current_, current_);
    MemoryContext row_memory = pg::new_context(CurrentMemoryContext, "colocate sent row");
    while (pass.position < table.blocks.size() && sender.bytes() < byte_limit &&
           progress_.pages_read < page_limit) {
      const BlockNumber block = table.blocks[pass.position++];
      ++progress_.pages_read;
      page.read(block);
      if (adding && page.unsettled()) table.unsettled.push_back(block);
      while (TupleTableSlot* row = page.next()) {
        pg::in_context(row_memory, [&] { sender.offer(row); });
        MemoryContextReset(row_memory);
      }
    }
    page.close();
    const Traffic traffic = sender.finish();
    table_close(relation, NoLock);
    return traffic;
  }

  int64 attempt_;
  pg::Vector<SourceTable> tables_;
  Snapshot previous_ = nullptr;
  Snapshot current_ = nullptr;
  XLogRecPtr mark_ = InvalidXLogRecPtr;
  pg::Vector<Pass> passes_;  // the next is last
  FeedProgress progress_;
};

Source* open_source = nullptr;

Source& source() {
  if (open_source == nullptr) elog(ERROR, "no rows are being fed from this node");
  return *open_source;
}

void open_here(remote::Request& request) {
  const auto attempt = request.body.get<int64>();
  open_source =
      pg::in_context(TopTransactionContext, [&] { return pg::make<Source>(attempt, request.body); });
  pg::on_reset(TopTransactionContext, [] { open_source = nullptr; });
}

const remote::Service kOpenFeed("relocate.open_feed", open_here);
const remote::Service kStartRound("relocate.start_round", [](remote::Request&) { source().start_round(); });
const remote::Service kAdvanceFeed("relocate.advance_feed", [](remote::Request& request) {
  source().advance(request.body.get<int64>(), request);
});
const remote::Service kCloseFeed("relocate.close_feed", [](remote::Request&) { source().close(); });

}  // namespace

Feed::Feed(std::span<const Transfer> transfers, int64 attempt) : traffic_(transfers.size()) {
  senders_ = nodes_where([&](NodeId node) {
    return std::ranges::any_of(transfers, [node](const Transfer& transfer) { return transfer.sends(node); });
  });
  remote::Writer request;
  request.put(attempt);
  for (const Transfer& transfer : transfers) put_transfer(request, transfer);
  call_all(senders_, kOpenFeed, remote::Access::keep, request);
}

void Feed::start_round() { call_all(senders_, kStartRound, remote::Access::keep, {}); }

FeedProgress Feed::advance(int64 byte_limit) {
  remote::Writer request;
  request.put(byte_limit);
  FeedProgress total;
  for (remote::Call* call : start_all(senders_, kAdvanceFeed, remote::Access::keep, request)) {
    remote::Reader reply(call->next().value_or(""));
    const auto progress = reply.get<FeedProgress>();
    total = {total.rows + progress.rows, total.bytes + progress.bytes, total.pages_read + progress.pages_read,
             total.pages + progress.pages};
    for (const auto& [transfer, traffic] : get_span<TransferTraffic>(reply)) traffic_.at(transfer) += traffic;
    call->finish();
  }
  return total;
}

void Feed::close() { call_all(senders_, kCloseFeed, remote::Access::keep, {}); }

}  // namespace colocate::relocate
