// Structures that all of a server's processes share.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::pg {

// Define one at namespace scope. The server then sets the memory aside as it starts.
class SharedArea {
 public:
  // `size` may depend on settings, and `initialize` gets zeroed memory.
  SharedArea(const char* name, size_t (*size)(), void (*initialize)(void*));

  // Runs `work`, which must not raise an error, under the area's lock.
  template <class Work>
  auto locked(LWLockMode mode, Work&& work) const {
    struct Hold {
      LWLock* lock;
      ~Hold() { LWLockRelease(lock); }
    };
    LWLockAcquire(lock_, mode);
    const Hold hold{lock_};
    return work();
  }

  static void install();

 protected:
  void* memory_ = nullptr;

 private:
  const char* const name_;
  size_t (*const size_)();
  void (*const initialize_)(void*);
  SharedArea* const next_;
  LWLock* lock_ = nullptr;
};

// A Header followed by Header::capacity() of Item.
template <class Header, class Item>
class Shared : public SharedArea {
 public:
  explicit Shared(const char* name)
      : SharedArea(
            name, [] { return MAXALIGN(sizeof(Header)) + Header::capacity() * sizeof(Item); },
            [](void* memory) { new (memory) Header; }) {}

  Header* operator->() const { return static_cast<Header*>(memory_); }
  std::span<Item> items(size_t count = Header::capacity()) const {
    return {reinterpret_cast<Item*>(static_cast<char*>(memory_) + MAXALIGN(sizeof(Header))), count};
  }
};

}  // namespace colocate::pg
