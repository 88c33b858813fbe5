// Building and reading the bytes of a message. Nodes share an architecture, so scalars travel as they are.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::remote {

// Appends to a buffer in the current memory context.
class Writer {
 public:
  Writer() { initStringInfo(&buffer_); }

  template <class T>
  void put(const T& value) {
    static_assert(std::is_trivially_copyable_v<T> && !std::is_pointer_v<T>);
    memcpy(extend(sizeof(T)), &value, sizeof(T));
  }
  void put_bytes(std::string_view bytes) {
    put(static_cast<uint32>(bytes.size()));
    append(bytes);
  }
  void put_text(const char* text) { put_bytes({text, strlen(text) + 1}); }
  void append(std::string_view bytes) { std::copy(bytes.begin(), bytes.end(), extend(bytes.size())); }

  // Adds `count` bytes for the caller to fill. Earlier pointers into the buffer become invalid.
  char* extend(size_t count) {
    const int needed = static_cast<int>(std::min<size_t>(count, MaxAllocSize));
    if (needed >= buffer_.maxlen - buffer_.len) enlargeStringInfo(&buffer_, needed);
    buffer_.len += needed;
    return buffer_.data + buffer_.len - needed;
  }

  std::string_view view() const { return {buffer_.data, size()}; }
  size_t size() const { return static_cast<size_t>(buffer_.len); }
  void clear() { buffer_.len = 0; }

 private:
  StringInfoData buffer_;
};

inline bool are_bools(std::string_view bytes) {
  return std::all_of(bytes.begin(), bytes.end(), [](char byte) { return byte == 0 || byte == 1; });
}

// Reads what a Writer wrote. Results point into the message.
class Reader {
 public:
  explicit Reader(std::string_view message = {}) : rest_(message) {}

  template <class T>
  T get() {
    T value;
    const std::string_view bytes = take(sizeof(T));
    if (std::is_same_v<T, bool> && !are_bools(bytes)) malformed();
    memcpy(&value, bytes.data(), sizeof(T));
    return value;
  }
  // The number of the items that follow, each of at least one byte.
  int check_count(int count) const {
    if (count < 0 || static_cast<size_t>(count) > rest_.size()) malformed();
    return count;
  }
  std::string_view get_bytes() { return take(get<uint32>()); }
  const char* get_text() {
    const std::string_view text = get_bytes();
    if (text.empty() || text.back() != '\0') malformed();
    return text.data();
  }
  std::string_view take(size_t count) {
    if (count > rest_.size()) malformed();
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  std::string_view rest() const { return rest_; }
  bool empty() const { return rest_.empty(); }

  [[noreturn]] static void malformed() {
    ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION), errmsg("malformed message from another node"));
    pg_unreachable();
  }

 private:
  std::string_view rest_;
};

}  // namespace colocate::remote
