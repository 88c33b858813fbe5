#include "colocate/remote/relay.hpp"

#include "colocate/catalog/cache.hpp"
#include "colocate/pg/memory.hpp"
#include "colocate/pg/trigger_depth.hpp"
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

// A subtransaction that stands for one that code on a node has opened, such as an exception block. While it
// is open the coordinator works for that node alone.
struct Block {
  Link* owner;
  SubTransactionId subtransaction;
  int nest_level;
  std::optional<bool> committed;
  Block* outer;
};

Block* innermost = nullptr;

void end_block(const Link& from, bool committed) {
  for (Block* block = innermost; block != nullptr; block = block->outer) {
    if (block->owner != &from || block->committed) continue;
    block->committed = committed;
    return;
  }
}

bool can_write_for(const Link& from, SubTransactionId origin) {
  const SubTransactionId current = GetCurrentSubTransactionId();
  return current <= origin ||
         (innermost != nullptr && innermost->owner == &from && innermost->subtransaction == current);
}

void answer(Link& from, Incoming& call, bool may_write) {
  const CallHeader& header = call.header();
  RelayedRequest request(from, call);
  const auto work = [&] {
    if (is_write(header.access) && !may_write) refuse_write_under_subtransaction();
    pg::at_trigger_depth(header.trigger_depth, [&] { run(call, request); });
    // A function in a read may have written.
    if (header.guarded && !may_write && TransactionIdIsValid(GetCurrentTransactionIdIfAny())) {
      refuse_write_under_subtransaction();
    }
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
}

// Answers the call inside `count` new blocks, and goes on serving the node until it has ended them.
void answer_in_blocks(Link& from, Incoming& call, int count) {
  if (count == 0) {
    answer(from, call, true);
    return;
  }
  Block block{&from, InvalidSubTransactionId, 0, std::nullopt, innermost};
  Link* const link = &from;
  ErrorData* error = catch_in_subtransaction([&] {
    block.subtransaction = GetCurrentSubTransactionId();
    block.nest_level = GetCurrentTransactionNestLevel();
    innermost = &block;
    answer_in_blocks(from, call, count - 1);
    while (!block.committed) {
      if (from.broken()) from.raise_failure();
      Link::wait({&link, 1});
    }
    if (!*block.committed)
      ereport(ERROR, errcode(ERRCODE_TRANSACTION_ROLLBACK), errmsg("the node rolled back"));
  });
  innermost = block.outer;
  if (error != nullptr && error->sqlerrcode != ERRCODE_TRANSACTION_ROLLBACK) ReThrowError(error);
}

}  // namespace

void serve_relayed(Link& from, Incoming& call, SubTransactionId origin) {
  const CallHeader& header = call.header();
  if (header.access == Access::control) {
    end_block(from, Reader(call.request()).get<uint8>() != 0);
    return;
  }
  if (origin == InvalidSubTransactionId || !IsTransactionState()) {
    RelayedRequest(from, call)
        .end(FrameKind::error,
             error_fields(ERRCODE_QUERY_CANCELED, "the coordinator abandoned the statement"));
    return;
  }
  MemoryContext memory = pg::new_context(CurrentMemoryContext, "colocate relay");
  const bool may_write = header.mirrored && can_write_for(from, origin);
  pg::in_context(memory, [&] {
    may_write ? answer_in_blocks(from, call, header.savepoints) : answer(from, call, false);
  });
  MemoryContextDelete(memory);
}

bool must_wait(const Link& from, const CallHeader& call, SubTransactionId origin) {
  return is_write(call.access) && (depth > 0 || innermost != nullptr) && !can_write_for(from, origin);
}

bool in_block_of(const Link& link) {
  // One level more is the subtransaction that catches the call's error.
  return innermost != nullptr && innermost->owner == &link &&
         GetCurrentTransactionNestLevel() == innermost->nest_level + 1;
}

bool relaying() { return depth > 0; }

void relay_notice(Frame frame) {
  MemoryContext scratch = pg::new_context(CurrentMemoryContext, "colocate notice");
  pg::with_cleanup([&] { pg::in_context(scratch, [&] { raise_report(frame.payload()); }); },
                   [&] { frame.release(); });
  MemoryContextDelete(scratch);
}

}  // namespace colocate::remote
