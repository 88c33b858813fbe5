// Waiting for links: one wait set for all of them, and a slow timer that watches the client and silent nodes.
#include "colocate/pg/server.hpp"
#include "colocate/remote/link.hpp"

extern "C" {
#include "libpq/libpq.h"
#include "utils/timeout.h"
}

namespace colocate::remote {
namespace {

constexpr int kTickMs = 500;

WaitEventSet* wait_set = nullptr;  // every connected link
volatile sig_atomic_t ticked = false;

// One timer for all waits, left running between them, costs a busy session two system calls a second.
void keep_ticking() {
  static const TimeoutId tick = RegisterTimeout(USER_TIMEOUT, [] { ticked = true; });
  if (!get_timeout_active(tick)) enable_timeout_after(tick, kTickMs);
}

void check_client() {
  if (MyProcPort == nullptr || whereToSendOutput != DestRemote || pq_check_connection()) return;
  ClientConnectionLost = true;
  InterruptPending = true;
}

}  // namespace

void Link::forget_wait_set() {
  if (wait_set != nullptr) FreeWaitEventSet(std::exchange(wait_set, nullptr));
}

// A long statement is silent too, so the test is whether the server answers anybody.
void Link::check_silence() {
  const int64 now = pg::steady_clock();
  const int64 half = int64{node_timeout_ms} * 1000 / 2;
  if (silent_since_ == 0) silent_since_ = now - int64{kTickMs} * 1000;
  if (now - silent_since_ < half) return;
  const bool responds = connection_.server_responds(now + half);
  connection_.read();
  dispatch();
  if (!responds && silent_since_ != 0) disconnect("It did not answer within colocate.node_timeout.");
  silent_since_ = 0;
}

bool Link::is_committing() const {
  return std::any_of(pending_.begin(), pending_.end(),
                     [](const Pending& p) { return p.call && p.call->commits_; });
}

void Link::pass_cancel_on() {
  const int64 now = pg::steady_clock();
  if (now - cancelled_at_ < kCancelGraceUs) return;
  HOLD_INTERRUPTS();
  connection_.cancel(now + kQuickCancelUs);
  RESUME_INTERRUPTS();
  cancelled_at_ = pg::steady_clock();
}

// A link that nobody awaits is not read while it has calls, so that its node waits instead of filling the
// disk.
void Link::watch(bool awaited) {
  const uint32 reading = awaited || !busy() ? WL_SOCKET_READABLE : 0;
  const uint32 writing = !flushed_ && busy() ? WL_SOCKET_WRITEABLE : 0;
  const uint32 events = (reading | writing) != 0 ? reading | writing : WL_SOCKET_CLOSED;
  if (wait_position_ < 0) {
    wait_position_ = AddWaitEventToSet(wait_set, events, connection_.socket(), nullptr, this);
  } else if (events != wait_events_) {
    ModifyWaitEvent(wait_set, wait_position_, events, nullptr);
  }
  wait_events_ = events;
}

bool Link::wait(std::span<Link* const> links, int64 deadline) {
  if (std::exchange(calls_unawaited_, false)) elog(DEBUG2, "round trip to other nodes");
  bool progressed = false;
  for (Link* link : links) {
    if (link->broken()) {
      link->notice_failure();
      return true;
    }
    progressed |= link->serve_node();
  }
  for (Link* link : all()) {
    if (link->broken() || link->flushed_ || !link->busy()) continue;
    // Having sent some, libpq may have read some too.
    const size_t before = link->frames_seen_;
    link->flushed_ = link->connection_.flush();
    link->dispatch();
    progressed |= link->flushed_ || link->frames_seen_ != before;
  }
  if (progressed) return true;

  if (wait_set == nullptr) {
    wait_set = pg::new_wait_set(static_cast<int>(all().size()));
    for (Link* link : all()) link->wait_position_ = -1;
  }
  for (Link* link : all()) {
    if (!link->broken()) link->watch(std::find(links.begin(), links.end(), link) != links.end());
  }
  const bool hold_cancel = std::any_of(links.begin(), links.end(), std::mem_fn(&Link::is_committing));
  keep_ticking();
  const long timeout = deadline == 0 ? -1 : std::max<long>(0, (deadline - pg::steady_clock() + 999) / 1000);
  std::array<WaitEvent, 8> events;
  const int count = WaitEventSetWait(wait_set, timeout, events.data(), events.size(), PG_WAIT_EXTENSION);
  for (const WaitEvent& event : std::span(events.data(), count)) {
    if (event.events & WL_LATCH_SET) ResetLatch(MyLatch);
    if ((event.events & (WL_SOCKET_READABLE | WL_SOCKET_CLOSED)) == 0) continue;
    Link* link = static_cast<Link*>(event.user_data);
    link->connection_.read();
    link->dispatch();
  }
  for (Link* link : links) {
    if (QueryCancelPending && link->is_committing()) link->pass_cancel_on();
  }
  if (hold_cancel) HOLD_CANCEL_INTERRUPTS();
  if (std::exchange(ticked, false)) {
    check_client();
    for (Link* link : links) {
      if (link->busy()) link->check_silence();
    }
  }
  CHECK_FOR_INTERRUPTS();
  if (hold_cancel) RESUME_CANCEL_INTERRUPTS();
  return deadline == 0 || pg::steady_clock() < deadline;
}

}  // namespace colocate::remote
