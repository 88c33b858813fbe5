// What the coordinator and a node share when they serve each other's calls.
#pragma once

#include "colocate/remote/session.hpp"
#include "colocate/remote/spool.hpp"

namespace colocate::remote {

// A call that has arrived and has not been answered.
struct Incoming {
  Incoming(Frame call, SessionState caller) : frame(call), session(std::move(caller)) {}
  ~Incoming() { frame.release(); }

  uint32 id() const { return frame.header().call; }
  const CallHeader& header() const { return *reinterpret_cast<const CallHeader*>(frame.payload().data()); }
  std::string_view request() const { return frame.payload().substr(sizeof(CallHeader)); }

  Frame frame;
  SessionState session;
  Spool input;
  bool input_ended = false;
  bool abandoned = false;
  bool started = false;
};

// The calls that have arrived over one connection, oldest first.
class Inbox {
 public:
  // Takes over a frame from the side that starts calls. False if it is malformed.
  bool accept(Frame frame);

  template <class Wanted>
  Incoming* first_waiting(Wanted wanted) const {
    for (const auto& call : calls_) {
      if (!call->started && wanted(*call)) return call.get();
    }
    return nullptr;
  }

  void remove(const Incoming* call);

 private:
  std::vector<std::unique_ptr<Incoming>> calls_;
  SessionState session_;
};

// What comes back for a call.
struct Outcome {
  // Takes over a frame from the side that serves it.
  void accept(Frame frame);
  bool ready() const { return ended || !replies.empty(); }

  // The next reply. After the last, raises the call's error if it had one.
  std::optional<std::string_view> next();

  Spool replies;
  bool ended = false;
  std::string error;
};

// The header of a call that starts now.
CallHeader describe_call(NodeId target, const Service& service, Access access);

inline bool is_write(Access access) { return access == Access::write || access == Access::lone_write; }

// Runs the handler with an active snapshot and a memory context of its own.
void run_handler(const Service& service, Request& request);

// The error for a write that a rollback of the wrong subtransaction would undo, or fail to.
[[noreturn]] void refuse_write_under_subtransaction();

}  // namespace colocate::remote
