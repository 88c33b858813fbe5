#include "colocate/remote/participants.hpp"

#include "colocate/remote/served_transaction.hpp"

namespace colocate::remote {
namespace {

const Service release_service("release savepoint",
                              [](Request& r) { served::release_savepoint(r.body.get<int>()); });
const Service roll_back_service("roll back savepoint",
                                [](Request& r) { served::roll_back_savepoint(r.body.get<int>()); });
const Service abort_service("abort", [](Request&) { served::abort(); });
const Service end_reading_service("end reading", [](Request&) { served::end_reading(); });

bool takes_part(const Link* link) { return !link->is_detached() && (link->transaction.open || link->busy()); }

// Stops the calls that are being rolled back, on all nodes at once.
void stop_calls(int savepoints) {
  for (Link* link : Link::all()) link->doom_calls(savepoints);
  for (Link* link : Link::all()) {
    if (takes_part(link)) link->settle();
  }
}

// When the client hears of a rollback, the row locks must be gone. A cursor's call may be in the way, though.
void tell(Link& link, const Service& service, std::string_view request) {
  link.notify(service, request,
              link.transaction.may_have_written && !link.busy() ? Delivery::confirmed : Delivery::now);
}

void await_confirmations() {
  for (Link* link : Link::all()) {
    if (takes_part(link)) link->settle();
  }
}

}  // namespace

pg::Vector<Link*> participants() {
  pg::Vector<Link*> links;
  std::copy_if(Link::all().begin(), Link::all().end(), std::back_inserter(links), takes_part);
  return links;
}

bool has_participants() { return std::any_of(Link::all().begin(), Link::all().end(), takes_part); }

bool transaction_is_untouched() {
  return !TransactionIdIsValid(GetTopTransactionIdIfAny()) && !has_participants();
}

LinkCall* start_control(Link& link, const Service& service, std::string_view request, bool commits) {
  return pg::make_owned<LinkCall>(link, describe_call(link.node(), service, Access::control), request,
                                  commits);
}

void abandon_control_calls() {
  if (!proc_exit_inprogress) stop_calls(0);
}

void release_savepoint_on_nodes() {
  const int depth = GetCurrentTransactionNestLevel() - 1;
  for (Link* link : Link::all()) {
    if (link->transaction.savepoints < depth) continue;
    link->release_calls(depth);
    link->transaction.savepoints = depth - 1;
    link->notify(release_service, bytes_of(depth), Delivery::with_next_call);
  }
}

void roll_back_savepoint_on_nodes() {
  const int depth = GetCurrentTransactionNestLevel() - 1;
  const auto reached = [&](const Link* link) { return link->transaction.savepoints >= depth; };
  if (proc_exit_inprogress || std::none_of(Link::all().begin(), Link::all().end(), reached)) return;
  stop_calls(depth);
  for (Link* link : Link::all()) {
    if (!reached(link)) continue;
    link->transaction.savepoints = depth - 1;
    tell(*link, roll_back_service, bytes_of(depth));
  }
  await_confirmations();
}

void end_transaction_on_nodes(bool commit) {
  if (!has_participants()) return;
  if (proc_exit_inprogress) {
    for (Link* link : Link::all()) link->disconnect("The session is ending.");
    return;
  }
  stop_calls(0);
  for (Link* link : Link::all()) {
    if (link->transaction.open) tell(*link, commit ? end_reading_service : abort_service, {});
  }
  await_confirmations();
  for (Link* link : Link::all()) link->transaction = {};
}

}  // namespace colocate::remote
