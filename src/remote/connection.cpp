#include "colocate/remote/connection.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include "colocate/catalog/cache.hpp"
#include "colocate/pg/memory.hpp"
#include "colocate/pg/server.hpp"
#include "colocate/remote/enrol.hpp"
#include "colocate/remote/handshake.hpp"
#include "colocate/remote/report.hpp"
#include "colocate/remote/secret.hpp"

extern "C" {
#include "common/ip.h"
#include "libpq/pqcomm.h"
#include "port/pg_bswap.h"
}

namespace colocate::remote {
namespace {

constexpr size_t kKeptBufferSize = size_t{1} << 20;

// Waits for `events` on the socket. False at the deadline.
bool await_socket(pgsocket socket, int events, int64 deadline) {
  for (;;) {
    const int64 left = std::max<int64>(0, (deadline - pg::steady_clock() + 999) / 1000);
    const int happened = WaitLatchOrSocket(MyLatch, events | WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
                                           socket, left, PG_WAIT_EXTENSION);
    if (happened & WL_LATCH_SET) {
      ResetLatch(MyLatch);
      CHECK_FOR_INTERRUPTS();
    }
    if (happened & events) return true;
    if (happened & WL_TIMEOUT) return false;
  }
}

// Advances a new connection until it is made or has failed. False at the deadline.
bool poll_connection(PGconn* connection, int64 deadline) {
  PostgresPollingStatusType step = PGRES_POLLING_WRITING;
  while (PQstatus(connection) != CONNECTION_BAD && step != PGRES_POLLING_OK) {
    const int events = step == PGRES_POLLING_READING ? WL_SOCKET_READABLE : WL_SOCKET_WRITEABLE;
    if (!await_socket(PQsocket(connection), events, deadline)) return false;
    step = PQconnectPoll(connection);
  }
  return true;
}

void append_option(StringInfo out, const char* name, std::string_view value) {
  appendStringInfo(out, " %s='", name);
  for (const char c : value) {
    if (c == '\'' || c == '\\') appendStringInfoChar(out, '\\');
    appendStringInfoChar(out, c);
  }
  appendStringInfoChar(out, '\'');
}

// Later options win, so colocate.node_conninfo can change the first ones and not the last.
const char* conninfo_for(std::string_view host, std::string_view port, bool one_of_several) {
  StringInfoData out;
  initStringInfo(&out);
  append_option(&out, "user", credentials().login);
  appendStringInfo(&out, " application_name=colocate gssencmode=disable keepalives_idle=30 %s",
                   node_conninfo);
  append_option(&out, "host", host);
  append_option(&out, "port", port);
  append_option(&out, "dbname", get_database_name(MyDatabaseId));
  append_option(&out, "client_encoding", GetDatabaseEncodingName());
  if (one_of_several) append_option(&out, "target_session_attrs", "primary");
  return out.data;
}

std::string_view take_item(std::string_view& list) {
  const size_t comma = list.find(',');
  const std::string_view item = list.substr(0, comma);
  if (comma != std::string_view::npos) list.remove_prefix(comma + 1);
  return item;
}

int count_hosts(std::string_view hosts) {
  return 1 + static_cast<int>(std::count(hosts.begin(), hosts.end(), ','));
}

}  // namespace

const char* connection_string(NodeId node) {
  const catalog::NodeInfo& address = catalog::node(node);
  return conninfo_for(address.host, address.port, count_hosts(address.host) > 1);
}

const char* enrol(NodeId node) {
  auto* connection = pg::make_owned<Connection>(node);
  connection->open(true);
  const char* address = connection->our_address();
  connection->close();
  return address;
}

void Connection::open(bool enrol) {
  const catalog::NodeInfo& address = catalog::node(node_);
  name_ = catalog::node_name(node_);
  std::string_view hosts = hosts_ = address.host;
  std::string_view ports = ports_ = address.port;
  if (hosts.empty()) {
    failure_ = "The node has no address.";
    refuse(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "Give it one with citus_set_coordinator_host.");
  }
  // Without blocking, libpq would wait for a silent host for ever, so the hosts are tried from here.
  const int count = count_hosts(hosts);
  const int64 timeout = int64{node_timeout_ms} * 1000;
  failure_.clear();
  for (int i = 0; i < count; ++i) {
    const std::string_view host = take_item(hosts);
    conninfo_ = conninfo_for(host, take_item(ports), count > 1);
    if (!log_in(pg::steady_clock() + timeout / count)) continue;
    enter_copy_mode(pg::steady_clock() + timeout);
    shake_hands(enrol, pg::steady_clock() + timeout);
    return;
  }
  if (failure_.find("too many clients") != std::string::npos ||
      failure_.find("connection slots") != std::string::npos) {
    refuse(ERRCODE_TOO_MANY_CONNECTIONS,
           "Raise max_connections there: each session needs a connection to each node that it uses.");
  }
  refuse(ERRCODE_SQLCLIENT_UNABLE_TO_ESTABLISH_SQLCONNECTION,
         "Check that the node is running, and that its pg_hba.conf lets this node log in.");
}

bool Connection::log_in(int64 deadline) {
  close();
  if (!AcquireExternalFD()) {
    failure_ = "This backend has too many open files.";
    refuse(ERRCODE_INSUFFICIENT_RESOURCES, "Raise max_files_per_process.");
  }
  connection_ = PQconnectStart(conninfo_.c_str());
  if (connection_ == nullptr) {
    ReleaseExternalFD();
    throw std::bad_alloc();
  }
  PQsetNoticeReceiver(
      connection_, [](void*, const PGresult*) {}, nullptr);
  const bool in_time = poll_connection(connection_, deadline);
  if (in_time && PQstatus(connection_) == CONNECTION_OK && PQsetnonblocking(connection_, 1) == 0) {
    broken_ = false;
    return true;
  }
  if (!failure_.empty()) failure_ += '\n';
  failure_ +=
      in_time ? pchomp(PQerrorMessage(connection_)) : "It did not answer within colocate.node_timeout.";
  return false;
}

void Connection::await_input(int64 deadline) {
  const int events = WL_SOCKET_READABLE | (flush() ? 0 : WL_SOCKET_WRITEABLE);
  if (!broken_ && !await_socket(socket(), events, deadline))
    fail("It did not answer within colocate.node_timeout.");
  read();
  if (broken_) refuse(ERRCODE_SQLCLIENT_UNABLE_TO_ESTABLISH_SQLCONNECTION, "See the node's log.");
}

void Connection::enter_copy_mode(int64 deadline) {
  if (!PQsendQuery(connection_, kServeStatement)) fail_from_libpq();
  do {
    await_input(deadline);
  } while (PQisBusy(connection_));
  PGresult* result = PQgetResult(connection_);
  const bool serving = PQresultStatus(result) == PGRES_COPY_BOTH;
  PQclear(result);
  if (serving) return;
  fail_from_libpq();
  refuse(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
         "The node needs colocate in shared_preload_libraries, and nodes must log in as a superuser.");
}

// The payload, in the current context.
std::string_view Connection::await_handshake(int64 deadline) {
  for (;;) {
    Frame frame = take();
    if (!frame) {
      await_input(deadline);
      continue;
    }
    const FrameKind kind = frame.header().kind;
    Writer copy;
    copy.append(frame.payload());
    frame.release();
    if (kind == FrameKind::handshake) return copy.view();
    if (kind != FrameKind::error) continue;
    const ErrorData* error = catch_error([&] { raise_report(copy.view()); });
    if (error == nullptr) Reader::malformed();
    ereport(ERROR, errcode(error->sqlerrcode),
            errmsg("could not connect to node %s: %s", name(), error->message),
            error->detail ? errdetail("%s", error->detail) : 0, error->hint ? errhint("%s", error->hint) : 0);
  }
}

void Connection::shake_hands(bool enrol, int64 deadline) {
  const auto theirs = Reader(await_handshake(deadline)).get<Nonce>();
  const Nonce ours = new_nonce();
  Writer greeting;
  put_greeting(greeting, {catalog::this_node(), node_, MyProcPid, enrol}, theirs, ours);
  put(FrameKind::handshake, 0, greeting.view());
  cancel_key_ = check_welcome(await_handshake(deadline), ours);
}

void Connection::refuse(int code, const char* hint) const {
  ereport(ERROR, errcode(code), errmsg("could not connect to node %s", name()),
          errdetail("%s", failure_.c_str()), errhint("%s", hint));
  pg_unreachable();
}

std::string Connection::failure_fields(bool committing) const {
  if (committing) {
    return error_fields(ERRCODE_TRANSACTION_RESOLUTION_UNKNOWN,
                        ("lost the connection to node " + name_ + " while committing").c_str(),
                        failure_.c_str(),
                        "The transaction may or may not have committed. Check once the node is back.");
  }
  return error_fields(ERRCODE_CONNECTION_FAILURE, ("lost the connection to node " + name_).c_str(),
                      failure_.c_str(), "Run the transaction again once the node is back.");
}

void Connection::raise_failure() const {
  Writer fields;
  fields.append(failure_fields(false));
  raise_report(fields.view());
  pg_unreachable();
}

bool Connection::address_changed() const {
  const catalog::NodeInfo& address = catalog::node(node_);
  return hosts_ != address.host || ports_ != address.port;
}

const char* Connection::our_address() const {
  sockaddr_storage address;
  socklen_t length = sizeof(address);
  char host[NI_MAXHOST];
  if (getsockname(socket(), reinterpret_cast<sockaddr*>(&address), &length) != 0 ||
      address.ss_family == AF_UNIX ||
      pg_getnameinfo_all(&address, static_cast<int>(length), host, sizeof(host), nullptr, 0,
                         NI_NUMERICHOST) != 0) {
    return nullptr;
  }
  return pstrdup(host);
}

void Connection::close() {
  broken_ = true;
  if (connection_ == nullptr) return;
  PQfinish(std::exchange(connection_, nullptr));
  ReleaseExternalFD();
}

void Connection::fail(const char* reason) {
  if (std::exchange(broken_, true)) return;
  failure_ = reason;
  while (!failure_.empty() && failure_.back() == '\n') failure_.pop_back();
}

void Connection::fail_from_libpq() { fail(PQerrorMessage(connection_)); }

void Connection::put(FrameKind kind, uint32 call, std::string_view first, std::string_view second) {
  if (broken_) return;
  const FrameHeader header{kind, {}, call};
  outgoing_.assign(bytes_of(header)).append(first).append(second);
  if (PQputCopyData(connection_, outgoing_.data(), static_cast<int>(outgoing_.size())) != 1)
    fail_from_libpq();
  if (outgoing_.capacity() > kKeptBufferSize) std::string().swap(outgoing_);
}

bool Connection::flush() {
  if (broken_) return true;
  const int unsent = PQflush(connection_);
  if (unsent < 0) fail_from_libpq();
  return unsent <= 0;
}

void Connection::read() {
  if (!broken_ && !PQconsumeInput(connection_)) fail_from_libpq();
}

Frame Connection::take() {
  if (broken_) return {};
  char* data = nullptr;
  const int size = PQgetCopyData(connection_, &data, 1);
  if (size >= static_cast<int>(sizeof(FrameHeader))) return {data, static_cast<size_t>(size)};
  if (size == 0) return {};
  PQfreemem(data);
  // The backend's last words, if it had any, are the next result.
  if (size == -1 && !PQisBusy(connection_)) PQclear(PQgetResult(connection_));
  fail(*PQerrorMessage(connection_) ? PQerrorMessage(connection_) : "The node broke the protocol.");
  return {};
}

// Before version 17, libpq's own cancel blocks, for ever if the server hangs.
bool Connection::cancel(int64 deadline) const {
  sockaddr_storage address;
  socklen_t length = sizeof(address);
  if (broken_ || getpeername(socket(), reinterpret_cast<sockaddr*>(&address), &length) != 0) return false;
  Writer packet;
  packet.put(pg_hton32(static_cast<uint32>(3 * sizeof(uint32) + cancel_key_.size())));
  packet.put(pg_hton32(CANCEL_REQUEST_CODE));
  packet.put(pg_hton32(static_cast<uint32>(PQbackendPID(connection_))));
  packet.append(cancel_key_);

  const pgsocket postmaster = ::socket(address.ss_family, SOCK_STREAM, 0);
  if (postmaster == PGINVALID_SOCKET) return false;
  bool signalled = false;
  pg::with_cleanup(
      [&] {
        // The server closes the connection once it has sent the signal.
        signalled =
            pg_set_noblock(postmaster) &&
            (connect(postmaster, reinterpret_cast<sockaddr*>(&address), length) == 0 ||
             errno == EINPROGRESS) &&
            await_socket(postmaster, WL_SOCKET_WRITEABLE, deadline) &&
            send(postmaster, packet.view().data(), packet.size(), 0) == static_cast<ssize_t>(packet.size()) &&
            await_socket(postmaster, WL_SOCKET_READABLE, deadline);
      },
      [&] { ::close(postmaster); });
  return signalled;
}

bool Connection::server_responds(int64 deadline) const {
  PGconn* probe = PQconnectStart(conninfo_.c_str());
  bool responds = false;
  pg::with_cleanup(
      [&] {
        // A server that is shutting down refuses the connection while its backends go on, so only silence
        // counts.
        responds = poll_connection(probe, deadline);
      },
      [&] { PQfinish(probe); });
  return responds;
}

}  // namespace colocate::remote
