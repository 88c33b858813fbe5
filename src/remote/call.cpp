#include "colocate/remote/call.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/pg/memory.hpp"
#include "colocate/remote/participants.hpp"
#include "colocate/remote/relay.hpp"
#include "colocate/remote/relay_request.hpp"
#include "colocate/remote/report.hpp"

extern "C" {
#include "access/xlog.h"
}

namespace colocate::remote {
namespace {

std::unordered_map<uint32, const Service*>& services() {
  static std::unordered_map<uint32, const Service*> by_id;
  return by_id;
}

// A call that runs in this process or through the coordinator. It gathers its input and then runs to its
// end, so that no two calls ever wait for each other on one stack.
class DeferredCall final : public Call, Request {
 public:
  DeferredCall(NodeId target, const Service& service, Access access, std::string_view request)
      : target_(target), service_(service), access_(access) {
    request_.append(request);
  }

  std::optional<std::string_view> next() override {
    run();
    return outcome_.next();
  }
  bool ready() override {
    run();
    return true;
  }
  void send(std::string_view chunk) override { input_.push(Frame::holding(chunk)); }
  void end_input() override { run(); }
  void abandon() override {
    started_ = true;
    input_.clear();
    outcome_.replies.clear();
    outcome_.error.clear();
  }

 private:
  void reply(std::string_view chunk) override { outcome_.replies.push(Frame::holding(chunk)); }
  std::optional<std::string_view> receive() override { return input_.pop(); }
  bool abandoned() override { return false; }

  void run() {
    if (std::exchange(started_, true)) return;
    if (target_ == catalog::this_node()) {
      body = Reader(request_.view());
      run_handler(service_, *this);
    } else {
      relay(describe_call(target_, service_, access_), request_.view(), input_, outcome_);
    }
    input_.clear();
    if (!outcome_.error.empty()) {
      outcome_.replies.clear();
      outcome_.next();
    }
  }

  const NodeId target_;
  const Service& service_;
  const Access access_;
  bool started_ = false;
  Writer request_;
  Spool input_;
  Outcome outcome_;
};

bool is_direct(NodeId node) { return !serving() && node != catalog::this_node(); }

}  // namespace

Service::Service(const char* service_name, Handler service_handler)
    : name(service_name),
      handler(service_handler),
      id(hash_bytes(reinterpret_cast<const unsigned char*>(name), static_cast<int>(strlen(name)))) {
  if (!services().emplace(id, this).second)
    elog(FATAL, "two colocate services share the name or hash of \"%s\"", name);
}

const Service& Service::with_id(uint32 id) {
  const auto found = services().find(id);
  if (found == services().end()) {
    ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION), errmsg("another node asked for an unknown service"),
            errhint("Install the same build of colocate on every node."));
  }
  return *found->second;
}

Call* start(NodeId node, const Service& service, Access access, std::string_view request) {
  if (access == Access::detached) {
    return pg::make_owned<LinkCall>(Link::detached(node), describe_call(node, service, access), request,
                                    false);
  }
  if (IsParallelWorker() && node != catalog::this_node()) {
    ereport(ERROR, errcode(ERRCODE_INVALID_TRANSACTION_STATE),
            errmsg("a parallel worker cannot reach other nodes"),
            errhint("Mark the function that uses distributed tables as PARALLEL RESTRICTED or UNSAFE."));
  }
  if (access == Access::lone_write && (serving() || relaying() || !transaction_is_untouched()))
    access = Access::write;
  if (!is_direct(node)) return pg::make_owned<DeferredCall>(node, service, access, request);

  Link& link = Link::to(node);
  CallHeader header = describe_call(node, service, access);
  header.for_node = relaying();
  header.mirrored = in_block_of(link);
  return pg::make_owned<LinkCall>(link, header, request, access == Access::lone_write);
}

size_t wait_for_any(std::span<Call* const> calls) {
  pg::Vector<Link*> links;
  for (;;) {
    for (size_t i = 0; i < calls.size(); ++i) {
      if (calls[i]->ready()) return i;
    }
    links.clear();
    for (Call* call : calls) links.push_back(call->awaited_link());
    Link::wait(links);
  }
}

void finish_all(std::span<Call* const> calls) {
  pg::Vector<Call*> left(calls.begin(), calls.end());
  while (!left.empty()) {
    const auto ready = left.begin() + static_cast<ptrdiff_t>(wait_for_any(left));
    if (!(*ready)->next()) left.erase(ready);
  }
}

bool can_reach(NodeId node) {
  ErrorData* error = catch_error([&] {
    if (node == catalog::this_node() && RecoveryInProgress()) Link::detached(node);
    connection_id(node);
  });
  if (error == nullptr) return true;
  if (ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_CONNECTION_EXCEPTION &&
      error->sqlerrcode != ERRCODE_TOO_MANY_CONNECTIONS) {
    ReThrowError(error);
  }
  return false;
}

uint64 connection_id(NodeId node) { return is_direct(node) ? Link::to(node).id() : 0; }

}  // namespace colocate::remote
