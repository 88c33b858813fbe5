#include "colocate/executor/producer.hpp"

namespace colocate::executor {

void check_intermediate_size(uint64 bytes, const char* tables) {
  if (max_intermediate_result_size < 0 || bytes <= static_cast<uint64>(max_intermediate_result_size) * 1024) {
    return;
  }
  ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
          errmsg("the intermediate result of %s is larger than %s", tables,
                 GetConfigOptionByName("colocate.max_intermediate_result_size", nullptr, false)),
          errdetail("These rows have to be sent to the nodes that need them."),
          errhint("Filter them further, join on the distribution key, or raise "
                  "colocate.max_intermediate_result_size."));
}

void Partitioning::put(remote::Writer& out) const {
  out.put(exchange);
  out.put(input);
  out.put(inline_bytes);
  out.put_text(tables);
  router.put(out);
}

Partitioning Partitioning::get(remote::Reader& in) {
  return {in.get<ExchangeId>(), in.get<uint32>(), in.get<uint32>(), in.get_text(), RowRouter(in)};
}

Producer::Producer(const Partitioning& partitioning, TupleDesc columns)
    : partitioning_(partitioning),
      codec_(columns),
      shares_(partitioning.router.broadcasts() ? 1 : partitioning.router.target_count()) {}

void Producer::add(TupleTableSlot* row) {
  const int target = partitioning_.router.broadcasts() ? 0 : partitioning_.router.target_of(row);
  if (target == RowRouter::kDropped) return;
  Share& share = shares_[target];
  total_.bytes += share.frames.add_row(partitioning_.input, codec_, row);
  ++total_.rows;
  if (share.frames.size() < kChunkBytes) return;
  check_intermediate_size(total_.bytes, partitioning_.tables);
  if (total_.bytes > partitioning_.inline_bytes) spill(share);
}

void Producer::spill(Share& share) const {
  if (!share.file) share.file.emplace(partitioning_.exchange);
  share.file->write(share.frames.take());
}

RunSummary Producer::finish(remote::Request& request) {
  FrameWriter reply;
  for (uint32 target = 0; target < shares_.size(); ++target) {
    Share& share = shares_[target];
    if (share.frames.size() > 0 && total_.bytes > partitioning_.inline_bytes) spill(share);
    if (share.file) share.frames.add({FrameKind::file, partitioning_.input, share.file->ticket()});
    if (share.frames.size() == 0) continue;
    reply.add(
        {FrameKind::share, partitioning_.router.broadcasts() ? kEveryTarget : target, share.frames.take()});
    request.reply(reply.take());
  }
  return total_;
}

}  // namespace colocate::executor
