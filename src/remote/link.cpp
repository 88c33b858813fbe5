#include "colocate/remote/link.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/pg/memory.hpp"
#include "colocate/pg/server.hpp"
#include "colocate/remote/directory.hpp"
#include "colocate/remote/relay.hpp"
#include "colocate/remote/report.hpp"

namespace colocate::remote {
namespace {

constexpr int64 kTrustedIdleUs = 10'000;  // after longer, look whether the node has hung up

std::vector<Link*> every_link;  // never freed, so that a frame deep in the stack can keep its pointer
uint64 last_link_id = 0;

}  // namespace

LinkCall::LinkCall(Link& link, const CallHeader& header, std::string_view request, bool commits)
    : id_(link.put_call(header, request)), commits_(commits) {
  link_ = &link;
  link.pending_.push_back({id_, this, header.access, header.subtransaction, header.savepoints, false});
  link.flushed_ = link.connection_.flush();
  link.notice_failure();
}

std::optional<std::string_view> LinkCall::next() {
  while (!outcome_.ready()) {
    Link* const link = link_;
    Link::wait({&link, 1});
  }
  if (commits_ && outcome_.ended) {
    if (outcome_.error.empty()) QueryCancelPending = false;
    CHECK_FOR_INTERRUPTS();
  }
  return outcome_.next();
}

bool LinkCall::ready() { return outcome_.ready(); }

void LinkCall::send(std::string_view chunk) {
  if (link_ != nullptr) {
    link_->connection_.put(FrameKind::input, id_, chunk);
    link_->flush_all();
  }
  if (!outcome_.error.empty()) raise_report(outcome_.error);
}

void LinkCall::end_input() {
  if (link_ == nullptr) return;
  link_->connection_.put(FrameKind::end_input, id_);
  link_->flush_all();
}

void LinkCall::abandon() {
  if (link_ != nullptr) std::exchange(link_, nullptr)->abandon(id_);
  outcome_.replies.clear();
  outcome_.error.clear();
  outcome_.ended = true;
}

Link& Link::find(NodeId node, bool is_detached) {
  for (Link* link : every_link) {
    if (link->node() == node && link->is_detached_ == is_detached && !(is_detached && link->busy()))
      return *link;
  }
  return *every_link.emplace_back(new Link(node, is_detached));
}

Link& Link::to(NodeId node) {
  Link& link = find(node, false);
  if (link.busy()) link.settle();
  link.ensure_connected();
  return link;
}

Link& Link::detached(NodeId node) {
  Link& link = find(node, true);
  link.ensure_connected();
  return link;
}

std::span<Link* const> Link::all() { return every_link; }

void Link::ensure_connected() {
  if (transaction.open || busy()) {
    notice_failure();
    if (broken()) raise_failure();
    return;
  }
  // A background worker's statement may last for ever.
  const TimestampTz now = MyProcPort ? GetCurrentStatementStartTimestamp() : GetCurrentTimestamp();
  if (!broken() && (is_detached_ || now - last_used_ > kTrustedIdleUs)) {
    connection_.read();
    dispatch();
  }
  last_used_ = now;
  if (!broken() && connection_.address_changed()) connection_.fail("The node has a new address.");
  if (!broken()) return;

  notice_failure();
  MemoryContext scratch = pg::new_context(CurrentMemoryContext, "colocate connection");
  bool opened = false;
  pg::with_cleanup(
      [&] {
        pg::in_context(scratch, [&] { connection_.open(false); });
        opened = true;
      },
      [&] {
        if (!opened) connection_.close();
      });
  MemoryContextDelete(scratch);
  list_backend({catalog::this_node(), MyProcPid});
  id_ = ++last_link_id;
  inbox_ = std::make_shared<Inbox>();
  sent_session_.reset();
  flushed_ = true;
  forget_wait_set();
}

uint32 Link::put_call(const CallHeader& header, std::string_view request) {
  if (header.access != Access::control) {
    const SessionState& session = session_state();
    if (session != sent_session_) connection_.put(FrameKind::session, 0, *session);
    sent_session_ = session;
  }
  if (header.access != Access::control && !is_detached_) {
    transaction.open |= header.access != Access::read || header.isolation > XACT_READ_COMMITTED;
    transaction.may_have_written |= is_write(header.access);
    transaction.savepoints = std::max(transaction.savepoints, header.savepoints);
  }
  calls_unawaited_ |= !header.silent;
  silent_since_ = 0;
  listing_of(MyProc).deadlock_timeout_ms = DeadlockTimeout;
  connection_.put(FrameKind::call, ++last_call_, bytes_of(header), request);
  return last_call_;
}

void Link::notify(const Service& service, std::string_view request, Delivery delivery) {
  if (broken()) return;
  CallHeader header = describe_call(node(), service, Access::control);
  header.silent = delivery != Delivery::confirmed;
  const uint32 id = put_call(header, request);
  if (!header.silent) pending_.push_back({id, nullptr, Access::control, InvalidSubTransactionId, 0, false});
  flushed_ = delivery != Delivery::with_next_call && connection_.flush();
}

Link::Pending* Link::pending(uint32 call) {
  const auto found =
      std::find_if(pending_.begin(), pending_.end(), [&](const Pending& p) { return p.id == call; });
  return found == pending_.end() ? nullptr : &*found;
}

// Memory contexts call this as they go, so it must not raise an error.
void Link::abandon(uint32 call) {
  Pending* abandoned = pending(call);
  abandoned->call = nullptr;
  connection_.put(FrameKind::abandon, call);
  flushed_ = connection_.flush();
  if (!is_detached_ && !abandoned->doomed) return;
  HOLD_INTERRUPTS();
  if (is_detached_) {
    connection_.cancel(pg::steady_clock() + kQuickCancelUs);
    disconnect("The call was abandoned.");
  } else {
    settle();
  }
  RESUME_INTERRUPTS();
}

void Link::doom_calls(int savepoints) {
  if (is_detached_) return;
  for (Pending& call : pending_) {
    if (call.savepoints < savepoints || (call.access == Access::control && call.call == nullptr)) continue;
    call.doomed = true;
    if (call.call == nullptr || (savepoints > 0 && call.access == Access::read)) continue;
    LinkCall* const owner = std::exchange(call.call, nullptr);
    owner->link_ = nullptr;
    owner->outcome_.ended = true;
    owner->outcome_.error = error_fields(ERRCODE_QUERY_CANCELED, "the call to another node was rolled back");
    connection_.put(FrameKind::abandon, call.id);
    flushed_ = false;
  }
}

void Link::release_calls(int savepoints) {
  for (Pending& call : pending_) call.savepoints = std::min(call.savepoints, savepoints - 1);
}

void Link::settle() {
  const auto all = [&](auto test) { return std::all_of(pending_.begin(), pending_.end(), test); };
  if (!all([](const Pending& call) { return call.call == nullptr; })) return;
  Link* const self = this;
  const int64 timeout = int64{node_timeout_ms} * 1000;
  const int64 give_up = pg::steady_clock() + timeout;
  // A cancel that arrives before its call has begun is lost, so it is repeated.
  for (int64 grace = kCancelGraceUs; busy(); grace *= 2) {
    const bool may_cancel =
        all([](const Pending& call) { return call.doomed || call.access == Access::read; });
    const bool only_confirmations = all([](const Pending& call) { return call.access == Access::control; });
    int64 deadline = only_confirmations ? give_up : 0;
    if (may_cancel) deadline = std::min(pg::steady_clock() + grace, give_up);
    while (busy() && wait({&self, 1}, deadline)) {
    }
    if (busy() && (pg::steady_clock() >= give_up || !connection_.cancel(give_up))) {
      disconnect("It did not finish within colocate.node_timeout.");
    }
  }
}

void Link::drain() {
  Link* const self = this;
  for (settle(); busy(); settle()) wait({&self, 1});
}

void Link::disconnect(const char* reason) {
  connection_.fail(reason);
  notice_failure();
}

// Ends the calls of a broken connection, each with the error.
void Link::notice_failure() {
  if (!broken() || (connection_.socket() == PGINVALID_SOCKET && wait_position_ < 0 && !busy())) return;
  forget_wait_set();
  wait_position_ = -1;
  connection_.close();
  for (const Pending& call : pending_) {
    transaction.failed |= is_write(call.access) && !call.doomed;
    if (call.call == nullptr) continue;
    call.call->link_ = nullptr;

    call.call->outcome_.ended = true;
    call.call->outcome_.error = connection_.failure_fields(call.call->commits_);
  }
  pending_.clear();
}

void Link::flush_all() {
  Link* const self = this;
  flushed_ = connection_.flush();
  dispatch();  // libpq reads when it cannot write
  while (!flushed_ && !broken()) wait({&self, 1});
}

void Link::accept_answer(Frame frame) {
  const FrameHeader header = frame.header();
  Pending* answered = pending(header.call);
  const std::string_view flags = frame.payload().substr(0, sizeof(NodeState));
  if (answered == nullptr ||
      (header.kind != FrameKind::reply && (flags.size() < sizeof(NodeState) || !are_bools(flags)))) {
    frame.release();
    connection_.fail("The node broke the protocol.");
    return;
  }
  LinkCall* const call = answered->call;
  if (header.kind != FrameKind::reply) {
    const auto state = Reader(frame.payload()).get<NodeState>();
    pending_.erase(pending_.begin() + (answered - pending_.data()));
    if (call != nullptr) call->link_ = nullptr;
    if (!is_detached_) {
      transaction.open |= state.open;
      transaction.wrote |= state.wrote;
      transaction.may_have_written |= state.wrote;
      transaction.deferred = state.deferred;
      transaction.failed = state.failed;
      if (state.used_command && !IsInParallelMode()) GetCurrentCommandId(true);
      if (!state.open && !busy()) transaction = {.failed = state.failed};
    }
  }
  if (call != nullptr) {
    call->outcome_.accept(frame);
  } else {
    frame.release();
  }
}

void Link::dispatch() {
  while (Frame frame = connection_.take()) {
    silent_since_ = 0;
    ++frames_seen_;
    const FrameKind kind = frame.header().kind;
    if (kind == FrameKind::reply || kind == FrameKind::done || kind == FrameKind::error) {
      accept_answer(frame);
    } else if (kind == FrameKind::notice) {
      relay_notice(frame);
    } else if (!inbox_->accept(frame)) {
      connection_.fail("The node broke the protocol.");
    }
  }
  notice_failure();
}

// Serves one call that the node has sent in full.
bool Link::serve_node() {
  Incoming* call = inbox_->first_waiting([&](const Incoming& waiting) {
    const Pending* origin = pending(waiting.header().origin);
    return waiting.input_ended &&
           !(origin && origin->call && must_wait(*this, waiting.header(), origin->subtransaction));
  });
  if (call == nullptr) return false;
  call->started = true;
  const Pending* origin = pending(call->header().origin);
  const bool wanted =
      origin != nullptr && (origin->call != nullptr || (!origin->doomed && is_write(origin->access)));
  // The link may be connected anew while the call runs, so the call keeps its inbox alive.
  auto* inbox = new std::shared_ptr<Inbox>(inbox_);
  pg::with_cleanup(
      [&] { serve_relayed(*this, *call, wanted ? origin->subtransaction : InvalidSubTransactionId); },
      [&] {
        (*inbox)->remove(call);
        delete inbox;
      });
  return true;
}

void Link::answer(uint64 connection, FrameKind kind, uint32 call, std::string_view first,
                  std::string_view second) {
  if (connection != id_) return;
  connection_.put(kind, call, first, second);
  if (kind == FrameKind::reply && first.size() >= BLCKSZ) {
    flush_all();
  } else {
    flushed_ = kind != FrameKind::reply && connection_.flush();
  }
}

}  // namespace colocate::remote
