// A connection to a node, the calls in flight on it, and what is known of the node's transaction.
#pragma once

#include "colocate/remote/callee.hpp"
#include "colocate/remote/connection.hpp"

namespace colocate::remote {

enum class Delivery {
  with_next_call,
  now,
  confirmed,  // Link::settle then waits for it
};

// A call over a link.
class LinkCall final : public Call {
 public:
  // A call that `commits` is never given up for a cancel, or the client would be told of a rollback that did
  // not happen. The cancel is passed on, and the node decides.
  LinkCall(Link& link, const CallHeader& header, std::string_view request, bool commits);
  ~LinkCall() { abandon(); }

  std::optional<std::string_view> next() override;
  bool ready() override;
  void send(std::string_view chunk) override;
  void end_input() override;
  void abandon() override;

  Link* awaited_link() override { return link_; }

 private:
  friend class Link;

  Link* link_ = nullptr;
  uint32 id_ = 0;
  const bool commits_;
  Outcome outcome_;
};

class Link {
 public:
  // What this session's transaction has on the node.
  struct Transaction {
    bool open = false;
    bool wrote = false;
    bool may_have_written = false;  // also true of a write that failed or has not answered
    bool deferred = false;
    bool failed = false;  // and has not been rolled back to a savepoint
    int savepoints = 0;
  };

  // This session's link to `node`, connected. Raises an error if the transaction has lost its work there.
  static Link& to(NodeId node);
  static Link& detached(NodeId node);  // one with no call on it
  static std::span<Link* const> all();

  // Waits for one of `links` to have news or take more output, and handles that. Interrupts are served, and a
  // silent node is probed. With a deadline (pg::steady_clock), returns false when that has passed.
  static bool wait(std::span<Link* const> links, int64 deadline = 0);

  NodeId node() const { return connection_.node(); }
  const char* name() const { return connection_.name(); }
  uint64 id() const { return id_; }
  bool broken() const { return connection_.broken(); }
  bool busy() const { return !pending_.empty(); }
  [[noreturn]] void raise_failure() const { connection_.raise_failure(); }
  bool is_detached() const { return is_detached_; }

  // Sends a control call whose outcome nobody reads.
  void notify(const Service& service, std::string_view request, Delivery delivery);

  // The calls that were started at this savepoint depth or deeper are being rolled back. Reads may go on,
  // for a cursor, until they are abandoned.
  void doom_calls(int savepoints);
  void release_calls(int savepoints);  // they now belong to the level above

  // If all calls in flight are abandoned, waits for them to end, cancelling those that may be cancelled.
  // Raises no error of its own: a node that does not answer is disconnected.
  void settle();

  // Waits until no call is in flight.
  void drain();

  void disconnect(const char* reason);

  // Sends part of the answer to a call that the node relayed over the link with id `connection`.
  void answer(uint64 connection, FrameKind kind, uint32 call, std::string_view first,
              std::string_view second = {});

  Transaction transaction;

 private:
  friend class LinkCall;

  static constexpr int64 kCancelGraceUs =
      20'000;  // most abandoned calls end sooner than a cancel would arrive
  static constexpr int64 kQuickCancelUs = 200'000;

  struct Pending {
    uint32 id;
    LinkCall* call;  // null once abandoned
    Access access;
    SubTransactionId subtransaction;
    int savepoints;
    bool doomed;
  };

  Link(NodeId node, bool is_detached) : connection_(node), is_detached_(is_detached) {}
  static Link& find(NodeId node, bool is_detached);

  static void forget_wait_set();

  void ensure_connected();
  uint32 put_call(const CallHeader& header, std::string_view request);
  void abandon(uint32 call);
  void flush_all();
  void dispatch();
  void accept_answer(Frame frame);
  bool serve_node();
  void notice_failure();
  void check_silence();
  bool is_committing() const;
  void pass_cancel_on();
  void watch(bool awaited);
  Pending* pending(uint32 call);

  static inline bool calls_unawaited_ = false;  // one has been sent since the last wait

  Connection connection_;
  const bool is_detached_;
  uint64 id_ = 0;
  uint32 last_call_ = 0;
  std::vector<Pending> pending_;
  std::shared_ptr<Inbox> inbox_;  // the calls that the node relays through us
  SessionState sent_session_;
  TimestampTz last_used_ = 0;
  int64 silent_since_ = 0;
  int64 cancelled_at_ = 0;
  size_t frames_seen_ = 0;
  int wait_position_ = -1;
  uint32 wait_events_ = 0;
  bool flushed_ = true;
};

}  // namespace colocate::remote
