#include "colocate/relocate/sender.hpp"

#include "colocate/pg/storage.hpp"
#include "colocate/relocate/calls.hpp"
#include "colocate/relocate/strays.hpp"
#include "colocate/remote/portable_tree.hpp"

namespace colocate::relocate {
namespace {

constexpr size_t kBatchBytes = size_t{256} * 1024;
// Without an index, each batch of removals costs its receiver a scan.
constexpr size_t kRemovalBatchBytes = 32 * kBatchBytes;
constexpr size_t kBatchesInFlight = 2;

void send_all_rows(remote::Request& request) {
  const Transfer transfer = get_transfer(request.body);
  const auto action = request.body.get<RowAction>();
  Relation table = table_open(transfer.relid, AccessShareLock);
  RowSender sender(table, transfer, action, kNoAttempt);
  CommandCounterIncrement();
  Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
  pg::scan_rows(table, snapshot, [&](TupleTableSlot* row) { sender.offer(row); });
  UnregisterSnapshot(snapshot);
  reply_with(request, sender.finish());
  table_close(table, NoLock);
}

void index_received_rows(remote::Request& request) {
  pg::rebuild_indexes(remote::get_object(request.body, RelationRelationId));
}

const remote::Service kSendAllRows("relocate.send_all_rows", send_all_rows);
const remote::Service kIndexReceivedRows("relocate.index_received_rows", index_received_rows);

}  // namespace

RowSender::RowSender(Relation table, const Transfer& transfer, RowAction action, int64 attempt)
    : transfer_(transfer),
      action_(action),
      attempt_(attempt),
      this_node_(catalog::this_node()),
      from_(transfer.relid, transfer.from),
      to_(transfer.relid, transfer.to),
      hasher_(RelationGetDescr(table)),
      codec_(RelationGetDescr(table)) {
  for (int i = 0; i < RelationGetDescr(table)->natts; ++i) {
    if (TupleDescAttr(RelationGetDescr(table), i)->attisdropped) dropped_columns_.push_back(i);
  }
}

void RowSender::offer(TupleTableSlot* row) {
  const bool copied = !transfer_.to.copies.empty();
  const NodeId new_owner = copied ? kHomeNode : to_.owner(row);
  if (!copied && new_owner == this_node_) return;
  if (from_.owner(row) != this_node_) {
    if (copied) return;  // another node has sent it here
    ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
            errmsg("node %s has a row of \"%s\" that belongs to another node", catalog::node_name(this_node_),
                   get_rel_name(transfer_.relid)),
            errdetail("Moving the table could lose or double it."), errhint("Run colocate.verify()."));
  }
  const uint64 hash = hasher_.hash(row);
  // Old rows still carry values of dropped columns, whose types a newer node never knew.
  for (const int column : dropped_columns_) row->tts_isnull[column] = true;
  for (const NodeId node : copied ? transfer_.to.copies : std::span(&new_owner, 1)) {
    if (node != this_node_ && !transfer_.from.has_copy(node)) put(node, row, hash);
  }
}

void RowSender::put(NodeId node, TupleTableSlot* row, uint64 hash) {
  auto outbox = std::ranges::find(outboxes_, node, &Outbox::node);
  if (outbox == outboxes_.end()) {
    outbox = pg::in_context(context_, [&] { return outboxes_.insert(outboxes_.end(), Outbox{node}); });
  }
  if (outbox->batch.size() == 0) {
    const bool indexes_in_use = action_ == RowAction::insert_unindexed && transfer_.from.holds_some(node);
    begin_batch(outbox->batch, transfer_.relid, indexes_in_use ? RowAction::insert : action_, attempt_);
  }
  const size_t before = outbox->batch.size();
  codec_.put(outbox->batch, row);
  traffic_.bytes += static_cast<int64>(outbox->batch.size() - before);
  if (action_ == RowAction::remove) {
    traffic_.sent.remove(hash);
  } else {
    traffic_.sent.add(hash);
  }
  if (outbox->batch.size() >= (action_ == RowAction::remove ? kRemovalBatchBytes : kBatchBytes))
    flush(*outbox);
}

void RowSender::flush(Outbox& outbox) {
  if (outbox.batch.size() == 0) return;
  if (outbox.in_flight.size() == kBatchesInFlight) await_oldest(outbox);
  MemoryContext context = pg::new_context(context_, "colocate batch");
  outbox.in_flight.push_back(
      {context, pg::in_context(context, [&] { return send_batch(outbox.node, attempt_, outbox.batch); })});
  outbox.batch.clear();
}

void RowSender::await_oldest(Outbox& outbox) {
  const InFlight oldest = outbox.in_flight.front();
  traffic_.stored += answer_of<Tally>(oldest.call);
  MemoryContextDelete(oldest.context);
  outbox.in_flight.erase(outbox.in_flight.begin());
}

Traffic RowSender::finish() {
  for (Outbox& outbox : outboxes_) flush(outbox);
  for (Outbox& outbox : outboxes_) {
    while (!outbox.in_flight.empty()) await_oldest(outbox);
  }
  return traffic_;
}

int64 copy_locked_rows(const Transfer& transfer, bool index_afterwards) {
  remote::Writer request;
  put_transfer(request, transfer);
  request.put(index_afterwards ? RowAction::insert_unindexed : RowAction::insert);
  Traffic traffic;
  // One at a time, because a node's one backend cannot receive while it sends.
  for (const NodeId node : nodes_where([&](NodeId node) { return transfer.sends(node); })) {
    traffic += answer_of<Traffic>(remote::start(node, kSendAllRows, remote::Access::write, request.view()));
  }
  check_tallies(transfer.relid, traffic.sent, traffic.stored);
  if (traffic.sent.rows == 0 || !index_afterwards) return traffic.sent.rows;

  request.clear();
  remote::put_object(request, RelationRelationId, transfer.relid);
  call_all(total_losers(transfer.reversed()), kIndexReceivedRows, remote::Access::write, request);
  return traffic.sent.rows;
}

}  // namespace colocate::relocate
