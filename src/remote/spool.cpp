#include "colocate/remote/spool.hpp"

namespace colocate::remote {
namespace {

constexpr size_t kMemoryLimit = size_t{1} << 20;

}  // namespace

void Spool::push(Frame frame) {
  if (read_ != written_ || bytes_in_memory_ >= kMemoryLimit) {
    spill(frame);
    return;
  }
  if (next_ > frames_.size() / 2) {
    frames_.erase(frames_.begin(), frames_.begin() + static_cast<ptrdiff_t>(next_));
    next_ = 0;
  }
  frames_.push_back(frame);
  bytes_in_memory_ += frame.size;
}

// In the file, a frame's size takes the place of its header.
void Spool::spill(Frame frame) {
  PG_TRY();
  {
    if (file_ < 0) file_ = OpenTemporaryFile(true);
    const uint64 size = frame.size;
    memcpy(frame.data, &size, sizeof(size));
    if (FileWrite(file_, frame.data, static_cast<int>(size), written_, WAIT_EVENT_BUFFILE_WRITE) !=
        static_cast<int>(size)) {
      ereport(ERROR, errcode_for_file_access(), errmsg("could not write to a temporary file: %m"));
    }
    written_ += static_cast<off_t>(size);
  }
  PG_FINALLY();
  { free(frame.data); }
  PG_END_TRY();
}

void Spool::read_back(char* into, size_t size) {
  if (FileRead(file_, into, static_cast<int>(size), read_, WAIT_EVENT_BUFFILE_READ) !=
      static_cast<int>(size)) {
    ereport(ERROR, errcode_for_file_access(), errmsg("could not read from a temporary file: %m"));
  }
}

std::optional<std::string_view> Spool::pop() {
  current_.release();
  if (next_ < frames_.size()) {
    current_ = frames_[next_++];
    bytes_in_memory_ -= current_.size;
  } else if (read_ != written_) {
    uint64 size;
    read_back(reinterpret_cast<char*>(&size), sizeof(size));
    current_ = Frame::allocate(size);
    read_back(current_.data, size);
    read_ += static_cast<off_t>(size);
    if (read_ == written_) read_ = written_ = 0;
  } else {
    return std::nullopt;
  }
  return current_.payload();
}

void Spool::clear() {
  current_.release();
  for (; next_ < frames_.size(); ++next_) frames_[next_].release();
  // At exit, PostgreSQL may have closed the file already.
  if (file_ >= 0 && !proc_exit_inprogress) FileClose(file_);
  file_ = -1;
  bytes_in_memory_ = 0;
  read_ = written_ = 0;
}

}  // namespace colocate::remote
