#include "colocate/txn/shared_cut.hpp"

#include "colocate/remote/fan_out.hpp"
#include "colocate/remote/frame.hpp"

namespace colocate::txn {
namespace {

std::vector<std::pair<Snapshot, SharedCut>> attached;

CutId cut_all_nodes() {
  if (!can_take_cuts()) return 0;
  const auto* nodes = pg::make<pg::Vector<NodeId>>(remote::nodes_where(remote::can_reach));
  const CutId cut = take_cut(*nodes);
  pg::on_reset(CurrentMemoryContext, [=] { release_cut(cut, *nodes); });
  return cut;
}

const remote::Service share_service("share cut", [](remote::Request& request) {
  const CutId cut = hold_for_node(request.body.get<CutId>(), cut_all_nodes);
  CommandCounterIncrement();
  remote::reply_with(request, std::array<uint64, 2>{cut, GetCurrentCommandId(!IsInParallelMode())});
});

SharedCut ask_coordinator() {
  const auto [cut, command] = remote::answer_of<std::array<uint64, 2>>(remote::start(
      remote::coordinator(), share_service, remote::Access::read, remote::bytes_of(take_returned_cut())));
  if (cut != 0) return_cut_on_reset(cut);
  return {cut, static_cast<CommandId>(command)};
}

}  // namespace

void share_cut(Snapshot snapshot) {
  const SharedCut shared =
      remote::serving() ? ask_coordinator() : SharedCut{cut_all_nodes(), snapshot->curcid};
  if (shared.cut == 0) return;
  advance_snapshot(snapshot, pinned_snapshot(shared.cut));
  attach_cut(snapshot, shared);
}

void attach_cut(Snapshot snapshot, SharedCut cut) {
  pg::on_reset(CurrentMemoryContext, [=] {
    std::erase_if(attached,
                  [&](const auto& entry) { return entry.first == snapshot && entry.second.cut == cut.cut; });
  });
  attached.emplace_back(snapshot, cut);
}

std::optional<SharedCut> shared_cut(Snapshot snapshot) {
  for (const auto& [holder, cut] : attached) {
    if (holder == snapshot) return cut;
  }
  return std::nullopt;
}

}  // namespace colocate::txn
