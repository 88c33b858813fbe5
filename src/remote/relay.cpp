#include "colocate/remote/relay.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/pg/memory.hpp"
#include "colocate/remote/report.hpp"

namespace colocate::remote {
namespace {

int depth = 0;

// The node sent all the input with the call.
class RelayedRequest final : public Request {
 public:
  RelayedRequest(Link& from, Incoming& call) : from_(from), connection_(from.id()), call_(call) {
    body = Reader(call.request());
  }

  void reply(std::string_view chunk) override {
    from_.answer(connection_, FrameKind::reply, call_.id(), chunk);
  }
  std::optional<std::string_view> receive() override { return call_.input.pop(); }
  bool abandoned() override { return from_.broken() || from_.id() != connection_; }

  void end(FrameKind kind, std::string_view error = {}) {
    from_.answer(connection_, kind, call_.id(), bytes_of(NodeState{}), error);
  }

 private:
  Link& from_;
  const uint64 connection_;
  Incoming& call_;
};

void forward(const CallHeader& header, const Service& service, Request& request) {
  Call* call = start(header.target, service, header.access, request.body.rest());
  while (const auto chunk = request.receive()) call->send(*chunk);
  call->end_input();
  while (const auto chunk = call->next()) request.reply(*chunk);
}

void run(const Incoming& call, Request& request) {
  const CallHeader& header = call.header();
  const Service& service = Service::with_id(header.service);
  if (!call.session) Reader::malformed();
  const BorrowedSession session(call.session);
  if (header.target == catalog::this_node()) {
    run_handler(service, request);
  } else {
    forward(header, service, request);
  }
  // The node's next statement must see what this call wrote.
  if (!IsInParallelMode()) CommandCounterIncrement();
  session.restore();
}

}  // namespace

void serve_relayed(Link& from, Incoming& call, SubTransactionId origin) {
  RelayedRequest request(from, call);
  if (origin == InvalidSubTransactionId || !IsTransactionState()) {
    request.end(FrameKind::error,
                error_fields(ERRCODE_QUERY_CANCELED, "the coordinator abandoned the statement"));
    return;
  }
  const CallHeader& header = call.header();
  MemoryContext memory = pg::new_context(CurrentMemoryContext, "colocate relay");
  MemoryContext previous = MemoryContextSwitchTo(memory);
  const bool may_write = !header.guarded && GetCurrentSubTransactionId() <= origin;
  const auto work = [&] {
    if (is_write(header.access) && !may_write) refuse_write_under_subtransaction();
    run(call, request);
    if (header.guarded && TransactionIdIsValid(GetCurrentTransactionIdIfAny()))
      refuse_write_under_subtransaction();
  };
  ++depth;
  ErrorData* error = header.guarded ? catch_in_subtransaction(work) : catch_error(work);
  --depth;
  if (error == nullptr) {
    request.end(FrameKind::done);
  } else {
    request.end(FrameKind::error, error_fields(*error));
    if (!header.guarded || error->sqlerrcode == ERRCODE_QUERY_CANCELED) ReThrowError(error);
  }
  MemoryContextSwitchTo(previous);
  MemoryContextDelete(memory);
}

bool relaying() { return depth > 0; }

void relay_notice(Frame frame) {
  MemoryContext scratch = pg::new_context(CurrentMemoryContext, "colocate notice");
  pg::with_cleanup([&] { pg::in_context(scratch, [&] { raise_report(frame.payload()); }); },
                   [&] { frame.release(); });
  MemoryContextDelete(scratch);
}

}  // namespace colocate::remote
