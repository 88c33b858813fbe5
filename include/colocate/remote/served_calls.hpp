// The calls that a serving backend is running, one inside another, and those that their code has relayed.
#pragma once

#include "colocate/remote/callee.hpp"
#include "colocate/remote/caller_socket.hpp"
#include "colocate/remote/handshake.hpp"

namespace colocate::remote {

inline constexpr size_t kFlushSize = 8192;

// A call that this backend has relayed and is waiting for.
struct Relayed {
  uint32 id;
  Outcome* outcome;
};

// A call that is being served.
struct Running {
  Incoming* call;
  Running* outer;
  int nest_level;  // at which its handler began
};

struct Server {
  CallerSocket& socket;
  Hello caller{};
  Inbox inbox;
  Running* running = nullptr;
  std::vector<Relayed> relayed;
  std::vector<int> mirrored_levels;
  uint32 last_relayed = 0;
  uint32 last_relayed_before_call = 0;
  uint64 inner_writes = 0;
  SessionState sent_session;
};

inline Server* server = nullptr;

// Hands the frames that have been read to their calls.
void accept_frames();

void run_call(Incoming& call);
void answer_call(Incoming& call, ErrorData* error, NodeState state);

// A read that fails, or is cancelled because nobody wants its rows, must not take the transaction with it.
// Returns its error, unless others' writes were rolled back with it.
ErrorData* contain(const std::function<void()>& work);

// Serves a call that `wanted` accepts, inside the one that is running, or else waits for frames.
void serve_or_wait(bool (*wanted)(const Incoming&));

// How many subtransactions code on this node has opened, in all the calls being served, and how many of them
// the coordinator has not matched.
int own_subtransactions();
int unmirrored_subtransactions();

}  // namespace colocate::remote
