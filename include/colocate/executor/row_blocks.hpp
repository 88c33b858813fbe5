// Encoded rows, kept in the blocks that they arrive in: in memory up to work_mem, and then in a temporary
// file.
#pragma once

#include "colocate/pg/memory.hpp"
#include "colocate/remote/message.hpp"

extern "C" {
#include "storage/fd.h"
}

namespace colocate::executor {

// Appends to a temporary file that holds `size` bytes so far.
void append_to_file(File file, off_t size, std::string_view bytes);

// A temporary file in one of temp_tablespaces, which closes with `owner`.
File open_temporary_file(ResourceOwner owner);

class RowBlocks {
 public:
  void append(std::string_view rows);

  size_t count() const { return blocks_.size(); }
  uint64 bytes() const { return in_memory_ + on_disk_; }

  // The block, MAXALIGNed. It may be in `buffer`.
  std::string_view read(size_t index, remote::Writer& buffer) const;

  void close();

 private:
  struct Block {
    const char* memory;  // null if it is on disk
    off_t offset;
    size_t size;
  };

  pg::Vector<Block> blocks_;
  ResourceOwner owner_ = CurrentResourceOwner;
  size_t in_memory_ = 0;
  off_t on_disk_ = 0;
  std::optional<File> file_;
};

}  // namespace colocate::executor
