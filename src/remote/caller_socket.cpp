#include "colocate/remote/caller_socket.hpp"

#include "colocate/pg/server.hpp"

extern "C" {
#include "libpq/libpq.h"
#include "port/pg_bswap.h"
}

namespace colocate::remote {
namespace {

constexpr size_t kBufferSize = size_t{1} << 17;
constexpr size_t kLeastRead = size_t{1} << 15;  // more than a TLS record
constexpr size_t kMessageHeaderSize = 5;

CallerSocket* instance = nullptr;

[[noreturn]] void hang_up() {
  whereToSendOutput = DestNone;
  proc_exit(0);
}

bool would_block(ssize_t result) { return result < 0 && (errno == EAGAIN || errno == EINTR); }

}  // namespace

CallerSocket::CallerSocket()
    : wait_set_(pg::new_wait_set(1)),
      socket_position_(AddWaitEventToSet(wait_set_, WL_SOCKET_READABLE, MyProcPort->sock, nullptr, nullptr)),
      input_(kBufferSize) {}

CallerSocket& CallerSocket::take_over() {
  pq_flush();
  instance = new CallerSocket;
  MyProcPort->noblock = true;

  static constexpr auto put_report = [](char type, const char* fields, size_t size) {
    if (type == 'N') instance->put(FrameKind::notice, 0, {fields, size});
    if (type == 'E') instance->put_message(type, {fields, size}, {}, {});  // only a FATAL gets here
    return 0;
  };
  static constexpr auto flush = [] { return instance->try_flush() ? 0 : EOF; };
  static const PQcommMethods methods{
      [] {},      flush,
      flush,      [] { return instance->unsent() > 0; },
      put_report, [](char type, const char* fields, size_t size) { put_report(type, fields, size); }};
  PqCommMethods = &methods;

  constexpr char binary_without_columns[] = {1, 0, 0};
  instance->put_message('W', {binary_without_columns, sizeof(binary_without_columns)}, {}, {});
  return *instance;
}

void CallerSocket::put_message(char type, std::string_view first, std::string_view second,
                               std::string_view third) {
  const uint32 length =
      pg_hton32(static_cast<uint32>(sizeof(length) + first.size() + second.size() + third.size()));
  output_.append(1, type).append(bytes_of(length)).append(first).append(second).append(third);
}

void CallerSocket::put(FrameKind kind, uint32 call, std::string_view first, std::string_view second) {
  put_message('d', bytes_of(FrameHeader{kind, {}, call}), first, second);
}

bool CallerSocket::try_flush() {
  while (unsent() > 0) {
    const ssize_t written = secure_write(MyProcPort, output_.data() + sent_, unsent());
    if (written <= 0) return would_block(written);
    sent_ += static_cast<size_t>(written);
  }
  output_.clear();
  sent_ = 0;
  if (output_.capacity() > 8 * kBufferSize) output_.shrink_to_fit();
  return true;
}

uint32 CallerSocket::await(uint32 events, long timeout_ms) {
  if (std::exchange(awaited_events_, events) != events)
    ModifyWaitEvent(wait_set_, socket_position_, events, nullptr);
  WaitEvent event{};
  WaitEventSetWait(wait_set_, timeout_ms, &event, 1,
                   events == WL_SOCKET_READABLE ? WAIT_EVENT_CLIENT_READ : WAIT_EVENT_CLIENT_WRITE);
  if (event.events & WL_LATCH_SET) ResetLatch(MyLatch);
  return event.events;
}

void CallerSocket::flush() {
  for (;;) {
    if (!try_flush()) hang_up();
    if (unsent() == 0) return;
    CHECK_FOR_INTERRUPTS();
    await(WL_SOCKET_WRITEABLE, -1);
  }
}

void CallerSocket::read() {
  if (input_start_ == input_end_) {
    input_start_ = input_end_ = 0;
    if (input_.size() > 8 * kBufferSize) input_ = std::vector<char>(kBufferSize);
  } else if (input_.size() - input_end_ < kLeastRead) {
    input_end_ -= input_start_;
    memmove(input_.data(), input_.data() + std::exchange(input_start_, 0), input_end_);
    if (input_.size() - input_end_ < kLeastRead) input_.resize(2 * input_.size());
  }
  const size_t room = input_.size() - input_end_;
  const ssize_t count = secure_read(MyProcPort, input_.data() + input_end_, room);
  if (count <= 0 && !would_block(count)) hang_up();
  if (count > 0) input_end_ += static_cast<size_t>(count);
  may_hold_more_ = count == static_cast<ssize_t>(room);
}

void CallerSocket::wait(long timeout_ms) {
  flush();
  if (may_hold_more_ || (await(WL_SOCKET_READABLE, timeout_ms) & WL_SOCKET_READABLE)) read();
}

Frame CallerSocket::take() {
  const size_t available = input_end_ - input_start_;
  if (available < kMessageHeaderSize) return {};
  const char* message = input_.data() + input_start_;
  if (message[0] != 'd') hang_up();  // Terminate, as a rule
  uint32 length;
  memcpy(&length, message + 1, sizeof(length));
  const size_t size = size_t{pg_ntoh32(length)} - sizeof(length);
  if (size < sizeof(FrameHeader) || size > MaxAllocSize + BLCKSZ) hang_up();
  if (available - kMessageHeaderSize < size) return {};
  const Frame frame = Frame::allocate(size);
  memcpy(frame.data, message + kMessageHeaderSize, size);
  input_start_ += kMessageHeaderSize + size;
  return frame;
}

}  // namespace colocate::remote
