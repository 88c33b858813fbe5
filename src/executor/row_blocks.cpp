#include "colocate/executor/row_blocks.hpp"

extern "C" {
#include "commands/tablespace.h"
}

namespace colocate::executor {

void append_to_file(File file, off_t size, std::string_view bytes) {
  const auto count = static_cast<int>(bytes.size());
  if (FileWrite(file, const_cast<char*>(bytes.data()), count, size, WAIT_EVENT_BUFFILE_WRITE) != count) {
    ereport(ERROR, errcode_for_file_access(),
            errmsg("could not write to file \"%s\": %m", FilePathName(file)));
  }
}

File open_temporary_file(ResourceOwner owner) {
  PrepareTempTablespaces();
  std::swap(CurrentResourceOwner, owner);
  const File file = OpenTemporaryFile(false);
  CurrentResourceOwner = owner;
  return file;
}

void RowBlocks::append(std::string_view rows) {
  if (in_memory_ + rows.size() <= static_cast<size_t>(work_mem) * 1024) {
    blocks_.push_back({pg::copy_bytes(rows, blocks_.get_allocator().context).data(), 0, rows.size()});
    in_memory_ += rows.size();
    return;
  }
  if (!file_) file_ = open_temporary_file(owner_);
  append_to_file(*file_, on_disk_, rows);
  blocks_.push_back({nullptr, on_disk_, rows.size()});
  on_disk_ += static_cast<off_t>(rows.size());
}

std::string_view RowBlocks::read(size_t index, remote::Writer& buffer) const {
  const Block& block = blocks_[index];
  if (block.memory != nullptr) return {block.memory, block.size};
  buffer.clear();
  const auto size = static_cast<int>(block.size);
  if (FileRead(*file_, buffer.extend(size), size, block.offset, WAIT_EVENT_BUFFILE_READ) != size) {
    ereport(ERROR, errcode_for_file_access(), errmsg("could not read file \"%s\": %m", FilePathName(*file_)));
  }
  return buffer.view();
}

void RowBlocks::close() {
  if (file_) FileClose(*std::exchange(file_, std::nullopt));
}

}  // namespace colocate::executor
