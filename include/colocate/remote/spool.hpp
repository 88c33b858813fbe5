// A queue of frames that moves to a temporary file when it grows large.
#pragma once

#include "colocate/remote/frame.hpp"

namespace colocate::remote {

class Spool {
 public:
  Spool() = default;
  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;
  ~Spool() { clear(); }

  // Takes the frame over.
  void push(Frame frame);

  // The oldest payload, MAXALIGNed and valid until the next pop.
  std::optional<std::string_view> pop();

  bool empty() const { return next_ == frames_.size() && read_ == written_; }
  void clear();

 private:
  void spill(Frame frame);
  void read_back(char* into, size_t size);

  std::vector<Frame> frames_;
  size_t next_ = 0;
  size_t bytes_in_memory_ = 0;
  Frame current_;
  File file_ = -1;  // holds the frames that came after those in memory
  off_t read_ = 0;
  off_t written_ = 0;
};

}  // namespace colocate::remote
