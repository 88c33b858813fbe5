// The calling end of a connection to a node: libpq in copy-both mode.
#pragma once

#include "colocate/remote/frame.hpp"

extern "C" {
#include "libpq-fe.h"
}

namespace colocate::remote {

inline int node_timeout_ms = 10000;    // colocate.node_timeout
inline char* node_conninfo = nullptr;  // colocate.node_conninfo

class Connection final : public Channel {
 public:
  explicit Connection(NodeId node) : node_(node) {}
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { close(); }

  // Connects and shakes hands, or raises an error that names the node.
  void open(bool enrol);
  const char* our_address() const;  // as the node sees it; null over a Unix socket
  void close();
  bool address_changed() const;

  // None of these waits or raises an error. When one meets a failure, broken() tells.
  void put(FrameKind kind, uint32 call, std::string_view first = {}, std::string_view second = {}) override;
  bool flush();  // whether all is sent
  void read();
  Frame take();

  bool broken() const { return broken_; }
  void fail(const char* reason);
  std::string failure_fields(bool committing) const;
  [[noreturn]] void raise_failure() const;

  // Interrupts what the node's backend is doing. Returns once it has been signalled, or false at `deadline`.
  bool cancel(int64 deadline) const;

  // Whether the server still answers a new connection, if only to refuse it.
  bool server_responds(int64 deadline) const;

  NodeId node() const { return node_; }
  const char* name() const { return name_.c_str(); }
  pgsocket socket() const { return PQsocket(connection_); }

 private:
  bool log_in(int64 deadline);
  void enter_copy_mode(int64 deadline);
  void shake_hands(bool enrol, int64 deadline);
  std::string_view await_handshake(int64 deadline);
  void await_input(int64 deadline);
  void fail_from_libpq();
  [[noreturn]] void refuse(int code, const char* hint) const;

  const NodeId node_;
  PGconn* connection_ = nullptr;
  bool broken_ = true;
  std::string hosts_;
  std::string ports_;
  std::string name_;
  std::string conninfo_;
  std::string cancel_key_;
  std::string failure_;
  std::string outgoing_;
};

}  // namespace colocate::remote
