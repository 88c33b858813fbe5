#include "colocate/remote/relay_request.hpp"

#include "colocate/pg/boundary.hpp"
#include "colocate/remote/served_calls.hpp"

namespace colocate::remote {
namespace {

// Another node's write that only this node's exception block keeps out can wait for the end of the block.
bool must_wait_for_block(const CallHeader& header) {
  const Running& running = *server->running;
  return is_write(header.access) && !header.mirrored &&
         header.subtransaction == running.call->header().subtransaction && running.outer == nullptr &&
         own_subtransactions() > 0;
}

// Has the coordinator match the subtransactions of the call being served. Those of an outer call it cannot:
// it is in the middle of working for that one.
void mirror_subtransactions(CallHeader& header) {
  const int level = GetCurrentTransactionNestLevel();
  std::vector<int>& mirrored = server->mirrored_levels;
  const int first = std::max(server->running->nest_level, mirrored.empty() ? 0 : mirrored.back()) + 1;
  header.savepoints = 0;
  if (is_write(header.access) && unmirrored_subtransactions() == level - first + 1) {
    for (int next = first; next <= level; ++next, ++header.savepoints) mirrored.push_back(next);
  }
  header.guarded = own_subtransactions() > 0;
  header.mirrored = unmirrored_subtransactions() == 0;
}

}  // namespace

void relay(CallHeader header, std::string_view request, Spool& input, Outcome& outcome) {
  if (server->running == nullptr) elog(ERROR, "cannot call another node while committing");
  CallerSocket& socket = server->socket;
  header.origin = server->running->call->id();
  mirror_subtransactions(header);
  const SessionState& session = session_state();
  if (session != server->sent_session) socket.put(FrameKind::session, 0, *session);
  server->sent_session = session;

  const uint32 id = ++server->last_relayed;
  socket.put(FrameKind::call, id, bytes_of(header), request);
  while (const auto chunk = input.pop()) {
    socket.put(FrameKind::input, id, *chunk);
    if (socket.unsent() >= kFlushSize) socket.flush();
  }
  socket.put(FrameKind::end_input, id);
  server->relayed.push_back({id, &outcome});
  pg::with_cleanup(
      [&] {
        while (!outcome.ended)
          serve_or_wait([](const Incoming& call) {
            return call.header().for_node && !must_wait_for_block(call.header());
          });
      },
      [] { server->relayed.pop_back(); });
}

void end_mirrored_subtransaction(bool committed) {
  if (server == nullptr || server->mirrored_levels.empty() ||
      server->mirrored_levels.back() != GetCurrentTransactionNestLevel())
    return;
  server->mirrored_levels.pop_back();
  CallHeader header{};
  header.access = Access::control;
  server->socket.put(FrameKind::call, ++server->last_relayed, bytes_of(header), bytes_of(committed));
  server->socket.put(FrameKind::end_input, server->last_relayed);
  server->socket.try_flush();
}

bool can_relay() {
  return serving() && server->running != nullptr && server->running->call->header().access != Access::control;
}

bool has_relayed() { return server->last_relayed != server->last_relayed_before_call; }

}  // namespace colocate::remote
