// Calls between nodes. A call names a service, carries a request, may stream more input, and gets a stream
// of replies. The transaction, savepoints, user, settings and now() travel with it; errors and notices come
// back with all their fields.
//
// The same code works on a node that is serving a call: the coordinator relays what it starts. A call to
// this node runs in-process.
#pragma once

#include "colocate/core/placement_map.hpp"
#include "colocate/remote/message.hpp"

namespace colocate::remote {

class Link;

// The serving side of a call.
class Request {
 public:
  Reader body;

  // Small replies are gathered until the handler ends, waits or flushes.
  virtual void reply(std::string_view chunk) = 0;
  virtual void flush() {}

  // The next chunk that the caller sent with Call::send, valid until the next; none after end_input.
  virtual std::optional<std::string_view> receive() = 0;

  // Whether the caller has abandoned the call. Polls the socket, so ask once per large chunk.
  virtual bool abandoned() = 0;

 protected:
  ~Request() = default;
};

// Something one node does for another. Define each once, at namespace scope, beside its handler. The handler
// runs in a transaction, as the calling user, with an active snapshot and a memory context of its own.
class Service {
 public:
  using Handler = void (*)(Request&);

  // `name` is unique; its hash identifies the service on the wire.
  Service(const char* name, Handler handler);

  static const Service& with_id(uint32 id);

  const char* const name;
  const Handler handler;
  const uint32 id;
};

enum class Access : uint8 {
  read,        // sees the transaction's writes; leaves no write, row lock or other state behind
  keep,        // like read, but leaves state that must last until the transaction ends
  write,       // may write or lock, and commits with the caller
  lone_write,  // a write that is the whole transaction: commits at once, unless it calls other nodes
  detached,    // in a transaction of its own, over a direct connection even from a serving node
  control,     // for commit and abort: runs between calls, and starts no transaction
};

// The calling side. It belongs to the memory context that was current at its start: when that goes, an
// unfinished call is abandoned.
class Call {
 public:
  // The next reply, MAXALIGNed and valid until the next; none at the end. Raises the node's error.
  virtual std::optional<std::string_view> next() = 0;

  // Whether next() would return without waiting. It does not look at the socket: wait_for_any does.
  virtual bool ready() = 0;

  // Streams input to Request::receive, waiting while the node lags behind.
  virtual void send(std::string_view chunk) = 0;
  virtual void end_input() = 0;

  // Drops the remaining replies and asks the handler to stop. The transaction goes on.
  virtual void abandon() = 0;

  // For wait_for_any: the connection that a call is waiting on while it is not ready.
  virtual Link* awaited_link() { return nullptr; }

  // Waits for the end, dropping replies.
  void finish() {
    while (next()) {
    }
  }

 protected:
  ~Call() = default;
};

// Sends the request without waiting for the node. Calls to one node run in the order they were started;
// unread replies to earlier ones are spooled, to disk if need be. A call that is in-process or relayed runs
// when its input ends or it is first awaited. End the input of all calls to a node before awaiting one.
Call* start(NodeId node, const Service& service, Access access, std::string_view request);

// Waits until one of the calls is ready, and returns its index.
size_t wait_for_any(std::span<Call* const> calls);

// Waits for all the calls, serving whichever node needs the coordinator meanwhile.
void finish_all(std::span<Call* const> calls);

// The end of a call whose only reply is one T.
template <class T>
T answer_of(Call* call) {
  const T answer = Reader(call->next().value_or("")).get<T>();
  call->finish();
  return answer;
}

// Whether this backend serves another node's session.
bool serving();

// The node that the client is connected to. A call to it runs in the client's own backend.
NodeId coordinator();

// Connects to `node` if need be. False if it is down, hung or out of connections. A standby reaches its own
// node at the primary.
bool can_reach(NodeId node);

// Identifies the present connection to `node`, opening it if need be, so that callers can remember what its
// backend has cached. Zero when calls to it are relayed or in-process, where nothing may be assumed.
uint64 connection_id(NodeId node);

}  // namespace colocate::remote
