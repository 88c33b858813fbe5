// The serving end of a connection. It takes the client's socket over from PostgreSQL, whose notices then
// leave as frames too.
#pragma once

#include "colocate/remote/frame.hpp"

namespace colocate::remote {

// The backend exits when the caller hangs up.
class CallerSocket final : public Channel {
 public:
  // Answers the statement in progress with copy-both mode.
  static CallerSocket& take_over();

  void put(FrameKind kind, uint32 call, std::string_view first = {}, std::string_view second = {}) override;
  size_t unsent() const { return output_.size() - sent_; }
  void flush();      // waits until all is sent
  bool try_flush();  // sends what it can; false if the connection is broken

  // A frame that has already been read.
  Frame take();

  // Reads what has arrived.
  void read();

  // Flushes, then reads when there is something to read, or returns when the latch is set. Serves no
  // interrupt.
  void wait(long timeout_ms = -1);

 private:
  CallerSocket();
  void put_message(char type, std::string_view first, std::string_view second, std::string_view third);

  uint32 await(uint32 events, long timeout_ms);

  WaitEventSet* const wait_set_;
  const int socket_position_;
  uint32 awaited_events_ = WL_SOCKET_READABLE;
  std::string output_;
  size_t sent_ = 0;
  std::vector<char> input_;
  size_t input_start_ = 0;
  size_t input_end_ = 0;
  bool may_hold_more_ = false;  // an encryption layer may have bytes that the socket no longer shows
};

}  // namespace colocate::remote
