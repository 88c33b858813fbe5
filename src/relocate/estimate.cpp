#include "colocate/relocate/estimate.hpp"

#include "colocate/pg/storage.hpp"
#include "colocate/relocate/calls.hpp"
#include "colocate/remote/portable_tree.hpp"

extern "C" {
#include "storage/bufmgr.h"
}

namespace colocate::relocate {
namespace {

constexpr BlockNumber kSampledBlocks = 1024;

int64 total_size(Oid relid) {
  return DatumGetInt64(DirectFunctionCall1(pg_total_relation_size, ObjectIdGetDatum(relid)));
}

double stored_size(TupleTableSlot* row) {
  constexpr double kRowOverhead = 48;  // its header and an index entry
  slot_getallattrs(row);
  double size = kRowOverhead;
  for (int i = 0; i < row->tts_nvalid; ++i) {
    const int16 length = TupleDescAttr(row->tts_tupleDescriptor, i)->attlen;
    if (!row->tts_isnull[i])
      size += length > 0 ? length : static_cast<double>(toast_datum_size(row->tts_values[i]));
  }
  return size;
}

void sample_here(remote::Request& request) {
  const Transfer transfer = get_transfer(request.body);
  Relation table = table_open(transfer.relid, AccessShareLock);
  RowLocator from(transfer.relid, transfer.from);
  RowLocator to(transfer.relid, transfer.to);
  const NodeId node = catalog::this_node();
  pg::Vector<Portion> portions;
  pg::HashMap<int64, size_t> positions;
  double sampled_bytes = 0;
  const auto count = [&](TupleTableSlot* row) {
    const double bytes = stored_size(row);
    sampled_bytes += bytes;
    const core::Shard shard = core::PlacementMap{transfer.from.shards}.shard_of(from.token(row));
    if (shard.owner != node) return;
    const NodeId next_owner = to.owner(row);
    const auto [position, is_new] =
        positions.emplace(int64{next_owner} << 32U | shard.first, portions.size());
    if (is_new) portions.push_back({shard.id, node, next_owner});
    ++portions[position->second].rows;
    portions[position->second].bytes += bytes;
  };

  const BlockNumber blocks = RelationGetNumberOfBlocks(table);
  // Only a heap is known to have rows by block.
  const BlockNumber sampled = pg::is_heap(transfer.relid) ? std::min(blocks, kSampledBlocks) : blocks;
  if (sampled == blocks) pg::scan_rows(table, GetActiveSnapshot(), count);
  for (uint64 i = 0; sampled < blocks && i < sampled; ++i) {
    const auto block = static_cast<BlockNumber>(i * blocks / sampled);
    pg::scan_rows(table, GetActiveSnapshot(), count, block, block + 1);
  }
  const auto size = static_cast<double>(total_size(transfer.relid));
  table_close(table, AccessShareLock);
  for (Portion& portion : portions) {
    portion.rows *= static_cast<double>(blocks) / sampled;
    portion.bytes *= size / sampled_bytes;
  }
  remote::Writer reply;
  put_span<Portion>(reply, portions);
  request.reply(reply.view());
}

void measure_here(remote::Request& request) {
  int64 bytes = 0;
  while (!request.body.empty()) {
    const Transfer transfer = get_transfer(request.body);
    const NodeId node = catalog::this_node();
    if (transfer.sends(node) || transfer.loses(node)) bytes += total_size(transfer.relid);
  }
  reply_with(request, bytes);
}

const remote::Service kSampleRows("relocate.sample_rows", sample_here);
const remote::Service kMeasureTables("relocate.measure_tables", measure_here);

// Sorts the flows, and adds up those of one table between the same nodes.
pg::Vector<Flow> totals_of(pg::Vector<Flow>& flows) {
  const auto route = [](const Flow& flow) { return std::tuple(flow.relid, flow.from, flow.to); };
  std::ranges::sort(flows, {}, route);
  pg::Vector<Flow> totals;
  for (const Flow& flow : flows) {
    if (totals.empty() || route(totals.back()) != route(flow))
      totals.push_back({flow.relid, flow.from, flow.to});
    totals.back().rows += flow.rows;
    totals.back().bytes += flow.bytes;
  }
  return totals;
}

}  // namespace

pg::Vector<Portion> sample_rows(const Transfer& transfer) {
  remote::Writer request;
  put_transfer(request, transfer);
  const auto owners = nodes_where([&](NodeId node) { return transfer.from.owns_some(node); });
  pg::Vector<Portion> portions;
  for (remote::Call* call : start_all(owners, kSampleRows, remote::Access::read, request)) {
    remote::Reader reply(call->next().value_or(""));
    std::ranges::copy(get_span<Portion>(reply), std::back_inserter(portions));
    call->finish();
  }
  return portions;
}

pg::Vector<Flow> estimate_flows(const Relocation& relocation) {
  pg::Vector<Flow> flows;
  for (const Transfer& transfer : relocation.transfers()) {
    const Oid root = root_of(transfer.relid);
    for (const Portion& portion : sample_rows(transfer)) {
      for (const NodeId to : transfer.to.copies.empty() ? std::span(&portion.to, 1) : transfer.to.copies) {
        if (to == portion.from || transfer.from.has_copy(to)) continue;
        flows.push_back({root, portion.from, to, portion.rows, portion.bytes});
      }
    }
  }
  return totals_of(flows);
}

int64 bytes_involved(const Relocation& relocation) {
  remote::Writer request;
  for (const Transfer& transfer : relocation.transfers()) put_transfer(request, transfer);
  if (request.size() == 0) return 0;
  const pg::Vector<int64> sizes =
      ask_all<int64>(catalog::node_ids(), kMeasureTables, remote::Access::read, request);
  return std::reduce(sizes.begin(), sizes.end());
}

}  // namespace colocate::relocate
