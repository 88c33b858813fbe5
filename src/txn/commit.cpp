#include "colocate/txn/commit.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/remote/participants.hpp"
#include "colocate/remote/served_transaction.hpp"

extern "C" {
#include "access/twophase.h"
}

namespace colocate::txn {
namespace {

using remote::Link;
using remote::Request;

const remote::Service commit_service("commit", [](Request&) { remote::served::commit(); });
const remote::Service deferred_service("deferred triggers",
                                       [](Request&) { remote::served::fire_deferred_triggers(); });
const remote::Service prepare_service("prepare",
                                      [](Request& r) { remote::served::prepare(r.body.get_text()); });
const remote::Service finish_service("finish", [](Request& r) {
  const bool commit = r.body.get<bool>();
  StartTransactionCommand();
  Oid user;
  int context;
  GetUserIdAndSecContext(&user, &context);
  SetUserIdAndSecContext(BOOTSTRAP_SUPERUSERID, context);
  FinishPreparedTransaction(r.body.get_text(), commit);
  CommitTransactionCommand();
});

std::vector<Link*> prepared;
char gid[GIDSIZE];

void on_all(std::span<Link* const> links, const remote::Service& service, std::string_view request) {
  pg::Vector<remote::Call*> calls;
  for (Link* link : links) calls.push_back(remote::start_control(*link, service, request));
  for (remote::Call* call : calls) call->finish();
}

void finish(bool commit) {
  for (Link* link : prepared) {
    remote::Writer request;
    request.put(commit);
    request.put_text(gid);
    link->notify(finish_service, request.view(), remote::Delivery::confirmed);
  }
  for (Link* link : prepared) link->settle();
  prepared.clear();
  remote::end_transaction_on_nodes(commit);
}

}  // namespace

void before_commit() {
  pg::Vector<Link*> writers;
  for (bool again = true; again;) {
    again = false;
    for (Link* link : remote::participants()) {
      link->drain();
      if (!link->transaction.deferred) continue;
      remote::start_control(*link, deferred_service)->finish();
      link->transaction.deferred = false;
    }
  }
  for (Link* link : remote::participants()) {
    if (link->transaction.may_have_written) writers.push_back(link);
  }
  if (writers.empty()) return;
  if (writers.size() == 1 && !TransactionIdIsValid(GetTopTransactionIdIfAny())) {
    on_all(writers, commit_service, {});
    return;
  }
  snprintf(gid, sizeof(gid), "colocate_%d_%u_%u", catalog::this_node(), MyDatabaseId, GetTopTransactionId());
  remote::Writer request;
  request.put_text(gid);
  prepared.assign(writers.begin(), writers.end());
  on_all(writers, prepare_service, request.view());
}

void before_prepare() {}
void after_commit() { finish(true); }
void after_abort() { finish(false); }

}  // namespace colocate::txn
