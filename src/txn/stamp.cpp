#include "colocate/txn/stamp.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/pg/boundary.hpp"
#include "colocate/pg/server.hpp"
#include "colocate/remote/relay_request.hpp"
#include "colocate/remote/served_transaction.hpp"
#include "colocate/txn/in_doubt.hpp"
#include "colocate/txn/shared_cut.hpp"

namespace colocate::txn {
namespace {

// A node that has been undisturbed for less than this says so at once, before the others have done much in
// vain.
constexpr int64 kReportEarlyUs = 5'000;

// The request that the statement's own handler sees.
class StampedRequest final : public remote::Request {
 public:
  explicit StampedRequest(Request& outer)
      : stamp(outer.body.get<Stamp>()), outer_(outer), must_report_(stamp.wants_witness) {
    body = outer.body;
  }

  void reply(std::string_view chunk) override {
    report();
    outer_.reply(chunk);
  }
  void flush() override { outer_.flush(); }
  std::optional<std::string_view> receive() override { return outer_.receive(); }
  bool abandoned() override { return outer_.abandoned(); }

  void note_snapshot(const Witness& witness) {
    taken_at_ = pg::steady_clock();
    witness_ = witness;
    if (witness.undisturbed_us >= kReportEarlyUs) return;
    report();
    flush();
  }

  // The report leaves with the first rows, so it costs no message.
  void report() {
    if (!std::exchange(must_report_, false)) return;
    const bool repeatable =
        !remote::has_relayed() && (had_xid_ || !TransactionIdIsValid(GetTopTransactionIdIfAny()));
    outer_.reply(remote::bytes_of(
        SnapshotReport{witness_, taken_at_ ? pg::steady_clock() - taken_at_ : 0, repeatable}));
  }

  const Stamp stamp;
  Snapshot joined = nullptr;

 private:
  Request& outer_;
  bool must_report_;
  const bool had_xid_ = TransactionIdIsValid(GetTopTransactionIdIfAny());
  int64 taken_at_ = 0;
  Witness witness_{PG_INT64_MAX, PG_INT64_MAX};  // a handler that takes no snapshot spoils no cut
};

StampedRequest* current = nullptr;

void serve_statement(remote::Request& outer) {
  StampedRequest request(outer);
  const remote::Service& service = remote::Service::with_id(request.stamp.service);
  StampedRequest* const enclosing = std::exchange(current, &request);
  pg::with_cleanup([&] { service.handler(request); }, [&] { current = enclosing; });
  request.report();
  if (request.stamp.unpin) unpin(request.stamp.cut);
}

const remote::Service statement_service("statement", serve_statement);

Snapshot choose_snapshot(const Stamp& stamp, List* relations) {
  if (stamp.commands == Commands::callees) return stamp.own_snapshot;
  if (stamp.cut != 0) {
    if (Snapshot pinned = pinned_snapshot(stamp.cut)) return pinned;
    if (stamp.cut_is_shared) refuse_late_node(catalog::this_node());
    if (!stamp.cut_is_optional) elog(ERROR, "the statement's snapshot is not on this node");
  }
  if (IsInParallelMode()) return GetActiveSnapshot();
  if (IsolationUsesXactSnapshot() && !stamp.crosscheck) return GetTransactionSnapshot();
  if (stamp.wants_witness) {
    const Observation observation(stamp.horizon);
    Snapshot snapshot = stamp.crosscheck ? GetLatestSnapshot() : GetTransactionSnapshot();
    current->note_snapshot(observation.end());
    return snapshot;
  }
  await_commits(stamp.horizon.in_flight, relations);
  return stamp.crosscheck ? GetLatestSnapshot() : GetTransactionSnapshot();
}

CommandId own_command(const Stamp& stamp, CommandId command) {
  switch (stamp.commands) {
    case Commands::coordinators: return remote::served::local_command(command);
    case Commands::callees: return command;
    case Commands::latest: break;
  }
  return GetCurrentCommandId(false);
}

}  // namespace

remote::Call* start_stamped(NodeId node, Stamp stamp, const remote::Service& service, remote::Access access,
                            std::string_view request) {
  stamp.service = service.id;
  remote::Writer stamped;
  stamped.put(stamp);
  stamped.append(request);
  remote::Call* call = remote::start(node, statement_service, access, stamped.view());
  pfree(const_cast<char*>(stamped.view().data()));
  return call;
}

bool is_statements(Snapshot snapshot) { return current != nullptr && current->joined == snapshot; }

const Stamp* enclosing_stamp(Snapshot snapshot) {
  return is_statements(snapshot) && current->stamp.commands == Commands::coordinators ? &current->stamp
                                                                                      : nullptr;
}

StatementOnNode join_statement(List* relations) {
  if (current == nullptr) elog(ERROR, "the call belongs to no statement");
  const Stamp& stamp = current->stamp;
  const CommandId output = own_command(stamp, stamp.output);
  const CommandId sees_before = own_command(stamp, stamp.sees_before);
  if (stamp.writes) GetCurrentCommandId(true);

  Snapshot snapshot = choose_snapshot(stamp, relations);
  // The handler's first snapshot may be all that holds this backend's xmin.
  snapshot = RegisterSnapshot(snapshot);
  PopActiveSnapshot();
  PushCopiedSnapshot(snapshot);
  UnregisterSnapshot(snapshot);
  current->joined = GetActiveSnapshot();
  current->joined->curcid = sees_before;
  const auto shared =
      stamp.cut_is_shared ? SharedCut{stamp.cut, stamp.sees_before} : shared_cut(stamp.own_snapshot);
  if (shared) attach_cut(current->joined, *shared);

  Snapshot crosscheck = stamp.own_crosscheck;
  if (stamp.crosscheck && stamp.commands != Commands::callees) crosscheck = GetTransactionSnapshot();
  return {GetActiveSnapshot(), crosscheck, output};
}

}  // namespace colocate::txn
