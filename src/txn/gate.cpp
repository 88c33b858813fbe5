#include "colocate/txn/gate.hpp"

#include <atomic>

#include "colocate/catalog/cache.hpp"
#include "colocate/pg/boundary.hpp"
#include "colocate/pg/server.hpp"
#include "colocate/pg/shared_memory.hpp"
#include "colocate/remote/participants.hpp"

extern "C" {
#include "access/xlog.h"
}

namespace colocate::txn {
namespace {

// Who is in the gate, or waits at it.
struct Place {
  Ticket ticket;
  CommitToken token;  // zero for a cut
  NodeMask nodes;
  int64 lease_us;
  int64 expires;  // zero while waiting
  Latch* latch;

  bool commits() const { return token != 0; }
  bool inside() const { return expires != 0; }
};

struct Gate {
  // The lease of a backend that died outlives it.
  static size_t capacity() { return 2 * static_cast<size_t>(MaxBackends); }

  std::atomic<size_t> count = 0;
  Ticket last_ticket =
      static_cast<Ticket>(GetCurrentTimestamp());  // a ticket from before a restart is not reused
  std::atomic<Ticket> newest_commit = last_ticket;
  bool commits_were_last = false;
  // A commit that was in the gate before a crash or a failover has lost its place, but not its lease.
  int64 cuts_wait_until = pg::steady_clock() + kLeaseUs;
};

pg::Shared<Gate, Place> gate("colocate gate");

std::span<Place> places() { return gate.items(gate->count); }

template <class Test>
bool any_place(Test test) {
  const auto all = places();
  return std::any_of(all.begin(), all.end(), test);
}

template <class Test>
bool remove_places(Test test) {
  const auto all = places();
  gate->count = static_cast<size_t>(std::remove_if(all.begin(), all.end(), test) - all.begin());
  return gate->count != all.size();
}

using Latches = std::array<Latch*, 16>;

// Ends the leases that are in the way, and lets in those whose turn it is. Returns how many are to be woken.
size_t admit(int64 now, Latches& to_wake) {
  const bool commits_wait = any_place([](const Place& p) { return !p.inside() && p.commits(); });
  const bool cuts_wait = any_place([](const Place& p) { return !p.inside() && !p.commits(); });
  const bool full = gate->count == Gate::capacity();
  remove_places(
      [&](const Place& p) { return p.inside() && p.expires < now && (p.commits() || commits_wait || full); });
  if (!commits_wait && !cuts_wait) return 0;

  const bool commits =
      commits_wait && !(cuts_wait && gate->commits_were_last && now >= gate->cuts_wait_until);
  if (!commits && now < gate->cuts_wait_until) return 0;
  if (any_place([&](const Place& p) { return p.inside() && p.commits() != commits; })) return 0;
  size_t woken = 0;
  for (Place& place : places()) {
    if (place.inside() || place.commits() != commits) continue;
    place.expires = now + place.lease_us;
    if (commits) gate->newest_commit = std::max<Ticket>(gate->newest_commit, place.ticket);
    if (place.latch == MyLatch) continue;
    if (woken == to_wake.size()) SetLatch(to_wake[--woken]);
    to_wake[woken++] = place.latch;
  }
  gate->commits_were_last = commits;
  return woken;
}

// Changes the gate and then moves it on. Others are woken outside the lock, which they will want.
template <class Change, class Look>
void update(Change&& change, Look&& look) {
  Latches to_wake;
  const size_t woken = gate.locked(LW_EXCLUSIVE, [&] {
    change();
    const size_t count = admit(pg::steady_clock(), to_wake);
    look();
    return count;
  });
  for (Latch* latch : std::span(to_wake.data(), woken)) SetLatch(latch);
}

bool leave_here(Ticket ticket) {
  bool held = false;
  update([&] { held = remove_places([&](const Place& p) { return p.ticket == ticket; }); }, [] {});
  return held;
}

Ticket enter_here(Place wanted) {
  constexpr long kRecheckMs = 25;  // leases run out unannounced
  wanted.latch = MyLatch;
  bool inside = false;
  const auto is_mine = [&](const Place& p) { return p.ticket == wanted.ticket; };
  const auto try_to_enter = [&] {
    update(
        [&] {
          if (any_place(is_mine) || gate->count == Gate::capacity()) return;
          wanted.ticket = ++gate->last_ticket;
          gate.items()[gate->count++] = wanted;
        },
        [&] { inside = any_place([&](const Place& p) { return is_mine(p) && p.inside(); }); });
  };
  try_to_enter();
  if (inside) return wanted.ticket;
  pg::with_cleanup(
      [&] {
        for (; !inside; try_to_enter()) pg::nap(kRecheckMs);
      },
      [&] {
        if (!inside) leave_here(wanted.ticket);
      });
  return wanted.ticket;
}

template <class Test>
CommitsInFlight commits_inside(Test test) {
  CommitsInFlight found{};
  if (gate->count == 0) return found;
  gate.locked(LW_SHARED, [&] {
    size_t count = 0;
    for (const Place& place : places()) {
      if (!place.inside() || !place.commits() || !test(place)) continue;
      found.any |= count == found.tokens.size();
      if (!found.any) found.tokens[count++] = place.token;
    }
  });
  return found;
}

Horizon horizon_here() {
  if (pg::steady_clock() < gate->cuts_wait_until) return {};
  const Ticket newest = gate->newest_commit;
  return {newest, commits_inside([&](const Place& p) { return p.ticket <= newest; })};
}

const remote::Service horizon_service("horizon", [](remote::Request& request) {
  request.reply(remote::bytes_of(horizon_here()));
});

const remote::Service enter_service("enter gate", [](remote::Request& request) {
  request.reply(remote::bytes_of(enter_here(request.body.get<Place>())));
});

const remote::Service leave_service("leave gate", [](remote::Request& request) {
  const bool held = leave_here(request.body.get<Ticket>());
  if (request.body.get<uint64>() != 0) request.reply(remote::bytes_of(held));
});

struct Leave {
  Ticket ticket;
  uint64 wants_answer;
};

remote::Call* call_gate(const remote::Service& service, std::string_view request) {
  return remote::start(kHomeNode, service,
                       RecoveryInProgress() ? remote::Access::detached : remote::Access::read, request);
}

// Set while a commit of this backend is in a gate on another node.
remote::Link* commit_gate = nullptr;

}  // namespace

// A standby of the home node uses its primary's gate.
bool gate_is_here() { return catalog::this_node() == kHomeNode && !RecoveryInProgress(); }

Ticket enter_to_cut(int64 lease_us) {
  const Place place{0, 0, {}, lease_us};
  if (gate_is_here()) return enter_here(place);
  return remote::answer_of<Ticket>(call_gate(enter_service, remote::bytes_of(place)));
}

bool leave_after_cut(Ticket ticket) {
  if (gate_is_here()) return leave_here(ticket);
  return remote::answer_of<bool>(call_gate(leave_service, remote::bytes_of(Leave{ticket, true})));
}

void abandon_cut(Ticket ticket) {
  if (gate_is_here()) leave_here(ticket);
}

Ticket enter_to_commit(CommitToken token, NodeMask nodes) {
  const Place place{0, token, nodes, kLeaseUs};
  commit_gate = gate_is_here() ? nullptr : &remote::Link::to(kHomeNode);
  if (commit_gate == nullptr) return enter_here(place);
  return remote::answer_of<Ticket>(
      remote::start_control(*commit_gate, enter_service, remote::bytes_of(place)));
}

void leave_after_commit(Ticket ticket) {
  if (commit_gate == nullptr) {
    leave_here(ticket);
  } else {
    commit_gate->notify(leave_service, remote::bytes_of(Leave{ticket, false}), remote::Delivery::now);
  }
}

CommitsInFlight commits_in_flight(NodeId node) {
  if (!gate_is_here()) return {.any = true};
  return commits_inside([&](const Place& p) { return p.nodes.has(node); });
}

Horizon read_horizon() {
  return gate_is_here() ? horizon_here() : remote::answer_of<Horizon>(call_gate(horizon_service, {}));
}

}  // namespace colocate::txn
