#include "colocate/executor/node_call.hpp"

#include "colocate/remote/portable_tree.hpp"

namespace colocate::executor {
namespace {

constexpr size_t kMaxRememberedBytes = size_t{64} * 1024;
constexpr int kMaxSourceBytes = 1024;

// Our view of a node's definition slot. A request may fail before the node reads it, so a definition counts
// as there only once a call that carried it has been answered.
struct Slot {
  static constexpr uint64 kConfirmed = 0;

  uint64 connection;
  Digest digest;
  uint64 mark;  // of the request that first carried it, until confirmed
};

using Slots = std::array<Slot, kDefinitionSlots>;

Slot& slot_on(NodeId node, const Digest& digest) {
  static auto* const nodes =
      pg::in_context(TopMemoryContext, [] { return pg::make<pg::HashMap<NodeId, Slots>>(); });
  return (*nodes)[node][slot_of(digest)];
}

void put_definition(remote::Writer& out, const FragmentRequest& request) {
  const bytea* portable = request.fragment.portable;
  const auto length =
      static_cast<int>(strnlen(request.source_text, kMaxSourceBytes + MAX_MULTIBYTE_CHAR_LEN));
  remote::Writer definition;
  definition.put_bytes({VARDATA(portable), VARSIZE(portable) - VARHDRSZ});
  definition.put_text(
      pnstrdup(request.source_text, pg_mbcliplen(request.source_text, length, kMaxSourceBytes)));
  out.put_bytes(definition.view());
}

void put_arguments(remote::Writer& out, const Arguments& arguments) {
  out.put(list_length(arguments.expressions));
  const NullableDatum* value = arguments.values.data();
  for (const auto* expression : pg::each<Node>(arguments.expressions)) {
    const Oid type = exprType(expression);
    remote::put_object(out, TypeRelationId, type);
    remote::put_value(out, type, *value++);
  }
}

}  // namespace

std::string_view NodeCall::encode(const FragmentRequest& request) {
  const Fragment& fragment = request.fragment;
  RequestHeader header{.digest = fragment.digest,
                       .epoch = request.group.epoch,
                       .group = request.group.id,
                       .has_definition = true,
                       .remember = false,
                       .has_opener = request.opener != GetUserId(),
                       .has_arguments = request.arguments.has_value(),
                       .fans_out = request.fans_out,
                       .produces = request.partitioning != nullptr,
                       .more_input = request.more_input,
                       .hold = request.hold,
                       .explain = request.explain};
  const uint64 connection =
      VARSIZE(fragment.portable) > kMaxRememberedBytes ? 0 : remote::connection_id(node);
  if (connection != 0) {
    static uint64 last_mark = 0;
    Slot& slot = slot_on(node, fragment.digest);
    if (slot.connection != connection || slot.digest != fragment.digest) {
      slot = {connection, fragment.digest, ++last_mark};
    }
    header.has_definition = header.remember = slot.mark != Slot::kConfirmed;
    unconfirmed_ = &slot.mark;
    mark_ = slot.mark;
  }

  remote::Writer out;
  out.put(header);
  if (header.has_definition) put_definition(out, request);
  if (header.has_opener) remote::put_object(out, AuthIdRelationId, request.opener);
  if (request.arguments) put_arguments(out, *request.arguments);
  out.put(static_cast<uint32>(list_length(fragment.inputs)));
  for (const auto* named : pg::each<Input>(fragment.inputs)) out.put_text(named->name);
  if (request.partitioning) request.partitioning->put(out);
  out.append(input.take());
  return out.view();
}

std::optional<Frame> NodeCall::next() {
  const std::optional<std::string_view> reply = call ? call->next() : std::nullopt;
  if (!std::exchange(answered_, true) && unconfirmed_ && *unconfirmed_ == mark_)
    *unconfirmed_ = Slot::kConfirmed;
  if (!reply) {
    call = nullptr;
    return std::nullopt;
  }
  remote::Reader in(*reply);
  return get_frame(in);
}

}  // namespace colocate::executor
