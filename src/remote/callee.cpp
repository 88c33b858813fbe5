#include "colocate/remote/callee.hpp"

#include "colocate/pg/memory.hpp"
#include "colocate/pg/trigger_depth.hpp"
#include "colocate/remote/report.hpp"

namespace colocate::remote {

namespace {

bool is_call(std::string_view payload) {
  if (payload.size() < sizeof(CallHeader)) return false;
  const auto header = Reader(payload).get<CallHeader>();
  const std::string_view flags =
      payload.substr(offsetof(CallHeader, read_only), sizeof(CallHeader) - offsetof(CallHeader, read_only));
  return header.access <= Access::control && header.isolation <= XACT_SERIALIZABLE &&
         header.savepoints >= 0 && are_bools(flags);
}

}  // namespace

bool Inbox::accept(Frame frame) {
  const FrameHeader header = frame.header();
  if (header.kind == FrameKind::session) {
    session_ = std::make_shared<const std::string>(frame.payload());
  } else if (header.kind == FrameKind::call) {
    const bool complete = is_call(frame.payload());
    if (complete) {
      calls_.push_back(std::make_unique<Incoming>(frame, session_));
    } else {
      frame.release();
    }
    return complete;
  } else {
    // A call that failed is gone, though its input keeps coming.
    for (const auto& call : calls_) {
      if (call->id() != header.call) continue;
      if (header.kind == FrameKind::input) call->input.push(std::exchange(frame, {}));
      call->input_ended |= header.kind == FrameKind::end_input;
      call->abandoned |= header.kind == FrameKind::abandon;
    }
  }
  frame.release();
  return true;
}

void Inbox::remove(const Incoming* call) {
  std::erase_if(calls_, [call](const auto& other) { return other.get() == call; });
}

void Outcome::accept(Frame frame) {
  if (frame.header().kind == FrameKind::reply) {
    replies.push(frame);
    return;
  }
  ended = true;
  if (frame.header().kind == FrameKind::error) {
    error = frame.payload().substr(std::min(sizeof(NodeState), frame.payload().size()));
    if (error.empty()) error.push_back('\0');
  }
  frame.release();
}

std::optional<std::string_view> Outcome::next() {
  const std::optional<std::string_view> reply = replies.pop();
  if (reply || error.empty()) return reply;
  raise_report(error);
  Reader::malformed();
}

CallHeader describe_call(NodeId target, const Service& service, Access access) {
  CallHeader header{};
  header.service = service.id;
  header.target = target;
  header.access = access;
  header.subtransaction = TopSubTransactionId;
  if (access == Access::control) return header;
  // Marking the command as used makes the next one see what this one writes.
  header.command = GetCurrentCommandId(is_write(access));
  header.subtransaction = GetCurrentSubTransactionId();
  header.savepoints = access == Access::detached ? 0 : GetCurrentTransactionNestLevel() - 1;
  header.transaction_start = GetCurrentTransactionStartTimestamp();
  header.statement_start = GetCurrentStatementStartTimestamp();
  header.isolation = static_cast<uint8>(access == Access::detached ? XACT_READ_COMMITTED : XactIsoLevel);
  header.trigger_depth = static_cast<uint8>(std::min<int>(pg::trigger_depth(), PG_UINT8_MAX));
  header.read_only = access != Access::detached && XactReadOnly;
  return header;
}

void run_handler(const Service& service, Request& request) {
  MemoryContext memory =
      AllocSetContextCreate(CurrentMemoryContext, "colocate handler", ALLOCSET_DEFAULT_SIZES);
  PushActiveSnapshot(IsInParallelMode() ? GetActiveSnapshot() : GetTransactionSnapshot());
  pg::in_context(memory, [&] { service.handler(request); });
  // A detached handler may have ended the transaction, and the snapshot with it.
  if (ActiveSnapshotSet()) PopActiveSnapshot();
  MemoryContextDelete(memory);
}

void refuse_write_under_subtransaction() {
  ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("cannot write to another node from inside this exception block"),
          errdetail("The statement is also running a function or trigger on that node, so rolling the block "
                    "back would not undo exactly what the block wrote."),
          errhint("Move the write out of the block that has the EXCEPTION clause, or run the statement for "
                  "one key at a time."));
  pg_unreachable();
}

}  // namespace colocate::remote
