// What travels between nodes: frames, each in one CopyData message.
#pragma once

#include <memory>

#include "colocate/remote/call.hpp"

namespace colocate::remote {

enum class FrameKind : uint8 {
  // From the side that starts a call.
  session,  // the user and settings of the calls that follow
  call,     // a CallHeader, then the request
  input,
  end_input,
  abandon,
  // From the side that serves it.
  reply,
  done,   // a NodeState
  error,  // a NodeState, then the error's fields
  // About no call.
  notice,
  handshake,
};

struct FrameHeader {
  FrameKind kind;
  uint8 padding[3];
  uint32 call;  // each side numbers the calls that it starts
};
static_assert(sizeof(FrameHeader) == MAXIMUM_ALIGNOF);

struct CallHeader {
  uint32 service;
  NodeId target;
  uint32 origin;  // of a relayed call: the coordinator's call that the node is serving
  CommandId command;
  SubTransactionId subtransaction;
  int32 savepoints;  // the caller's depth; of a relayed call, how many the coordinator must open
  TimestampTz transaction_start;
  TimestampTz statement_start;
  Access access;
  uint8 isolation;
  uint8 trigger_depth;
  bool read_only;
  bool silent;    // the caller wants no `done`
  bool for_node;  // started by the coordinator on behalf of a node, which is waiting for it
  bool guarded;   // relayed from a subtransaction that the node opened itself, so its error may be caught
  bool mirrored;  // each such subtransaction has one on the coordinator
};
static_assert(sizeof(CallHeader) % MAXIMUM_ALIGNOF == 0);

// A node's transaction as a call ends.
struct NodeState {
  bool open;
  bool wrote;
  bool failed;
  bool used_command;  // this call wrote
  bool deferred;      // deferred triggers may be waiting
};

template <class T>
std::string_view bytes_of(const T& value) {
  static_assert(std::has_unique_object_representations_v<T>, "padding would leak memory");
  return {reinterpret_cast<const char*>(&value), sizeof(T)};
}

// A frame in malloc's memory, as libpq returns it. It has no destructor, since an error may jump over it:
// whoever holds it calls release().
struct Frame {
  char* data = nullptr;
  size_t size = 0;

  // An uninitialized frame of `size` bytes, its header included.
  static Frame allocate(size_t size) {
    char* memory = static_cast<char*>(malloc(size));
    if (memory == nullptr) throw std::bad_alloc();
    return {memory, size};
  }
  static Frame holding(std::string_view payload) {
    const Frame frame = allocate(sizeof(FrameHeader) + payload.size());
    new (frame.data) FrameHeader{};
    std::copy(payload.begin(), payload.end(), frame.data + sizeof(FrameHeader));
    return frame;
  }

  explicit operator bool() const { return data != nullptr; }
  const FrameHeader& header() const { return *reinterpret_cast<const FrameHeader*>(data); }
  std::string_view payload() const { return {data + sizeof(FrameHeader), size - sizeof(FrameHeader)}; }

  void release() {
    free(data);
    *this = {};
  }
};

// One end of a connection. Writing never waits and never raises an error.
class Channel {
 public:
  virtual void put(FrameKind kind, uint32 call, std::string_view first = {},
                   std::string_view second = {}) = 0;

 protected:
  ~Channel() = default;
};

}  // namespace colocate::remote
