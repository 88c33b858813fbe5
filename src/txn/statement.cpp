#include "colocate/txn/statement.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/pg/server.hpp"
#include "colocate/remote/participants.hpp"
#include "colocate/remote/served_transaction.hpp"

extern "C" {
#include "tcop/pquery.h"
}

namespace colocate::txn {
namespace {

struct Stamp {
  uint32 service;
  CommandId snapshot_command;
  CommandId output_command;
  bool latest;
  bool local;
  bool crosscheck;
  bool writes;
};

const Stamp* current = nullptr;

void serve_statement(remote::Request& request) {
  const auto stamp = request.body.get<Stamp>();
  const Stamp* outer = std::exchange(current, &stamp);
  remote::Service::with_id(stamp.service).handler(request);
  current = outer;
}

const remote::Service statement_service("statement", serve_statement);

class PlainStatement final : public Statement {
 public:
  PlainStatement(Snapshot snapshot, Snapshot crosscheck, const Reach& reach)
      : snapshot_(snapshot), stamp_{0,
                                    snapshot->curcid,
                                    GetCurrentCommandId(reach.writes),
                                    false,
                                    false,
                                    crosscheck != nullptr,
                                    reach.writes} {}

  Snapshot local_snapshot() const override { return snapshot_; }

  remote::Call* start(NodeId node, const remote::Service& service, remote::Access access,
                      std::string_view request) override {
    Stamp stamp = stamp_;
    stamp.service = service.id;
    stamp.local = node == catalog::this_node();
    stamp.latest = remote::serving() && !stamp.local;
    remote::Writer stamped;
    stamped.put(stamp);
    stamped.append(request);
    return remote::start(node, statement_service, access, stamped.view());
  }

 private:
  Snapshot snapshot_;
  Stamp stamp_;
};

}  // namespace

Statement* Statement::begin(Snapshot snapshot, Snapshot crosscheck, const Reach& reach) {
  return pg::make<PlainStatement>(snapshot, crosscheck, reach);
}

StatementOnNode join_statement(List*) {
  const auto command = [&](CommandId id) {
    return current->latest  ? GetCurrentCommandId(false)
           : current->local ? id
                            : remote::served::local_command(id);
  };
  const CommandId sees = command(current->snapshot_command);
  const CommandId output = command(current->output_command);
  if (current->writes) GetCurrentCommandId(true);
  PopActiveSnapshot();
  PushCopiedSnapshot(GetTransactionSnapshot());
  GetActiveSnapshot()->curcid = sees;
  return {GetActiveSnapshot(), InvalidSnapshot, output};
}

bool statement_is_whole_transaction() {
  if (IsTransactionBlock() || IsSubTransaction() || remote::serving() || !remote::transaction_is_untouched())
    return false;
  // A function's statement has a context line of its own, or runs in a portal of its own.
  const ErrorContextCallback* context = error_context_stack;
  if (context != nullptr && (context->callback != ParamsErrorCallback || context->previous != nullptr))
    return false;
  if (ActivePortal == nullptr || list_length(ActivePortal->stmts) != 1 ||
      static_cast<PlannedStmt*>(linitial(ActivePortal->stmts))->utilityStmt != nullptr) {
    return false;
  }
  // Only a portal of the extended protocol is visible; the Query message commits by itself.
  return context != nullptr ? pg::sync_comes_next() : !ActivePortal->visible && ActivePortal->name[0] == '\0';
}

}  // namespace colocate::txn
