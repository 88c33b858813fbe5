// C++ objects in memory contexts. ereport is a longjmp, so nothing here relies on a destructor: memory goes
// when its context does.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::pg {

// Allocates in the context that was current when the container was made.
template <class T>
struct Allocator {
  using value_type = T;
  MemoryContext context = CurrentMemoryContext;

  Allocator() = default;
  Allocator(MemoryContext owner) : context(owner) {}
  template <class U>
  Allocator(const Allocator<U>& other) : context(other.context) {}

  T* allocate(size_t count) { return static_cast<T*>(MemoryContextAllocHuge(context, count * sizeof(T))); }
  void deallocate(T* memory, size_t /*count*/) { pfree(memory); }
  bool operator==(const Allocator&) const = default;
};

// Skipping the destructors of these is harmless. They must not outlive their context.
template <class T>
using Vector = std::vector<T, Allocator<T>>;
template <class Key, class Value, class Hash = std::hash<Key>>
using HashMap = std::unordered_map<Key, Value, Hash, std::equal_to<>, Allocator<std::pair<const Key, Value>>>;

// Runs `work` with `context` current. After an error, PostgreSQL's recovery picks the context.
template <class Work>
auto in_context(MemoryContext context, Work&& work) {
  MemoryContext previous = MemoryContextSwitchTo(context);
  if constexpr (std::is_void_v<std::invoke_result_t<Work>>) {
    work();
    MemoryContextSwitchTo(previous);
  } else {
    auto result = work();
    MemoryContextSwitchTo(previous);
    return result;
  }
}

// An object in the current context. Its destructor never runs, so it may own only context memory.
template <class T, class... Args>
T* make(Args&&... args) {
  static_assert(alignof(T) <= MAXIMUM_ALIGNOF);
  return new (palloc(sizeof(T))) T{std::forward<Args>(args)...};
}

// A MAXALIGNed copy.
inline std::string_view copy_bytes(std::string_view bytes, MemoryContext context = CurrentMemoryContext) {
  auto* copy = static_cast<char*>(MemoryContextAlloc(context, bytes.size()));
  return {copy, bytes.copy(copy, bytes.size())};
}

// Calls `cleanup`, which must not raise an error, when `context` is reset or deleted.
template <class Cleanup>
void on_reset(MemoryContext context, Cleanup cleanup) {
  static_assert(std::is_trivially_destructible_v<Cleanup>, "the context frees the closure");
  struct Registration {
    MemoryContextCallback callback;
    Cleanup cleanup;
  };
  auto* entry = new (MemoryContextAlloc(context, sizeof(Registration))) Registration{{}, cleanup};
  entry->callback.func = [](void* self) { static_cast<Registration*>(self)->cleanup(); };
  entry->callback.arg = entry;
  MemoryContextRegisterResetCallback(context, &entry->callback);
}

// An object that holds more than context memory: the current context runs its destructor.
template <class T, class... Args>
T* make_owned(Args&&... args) {
  T* object = make<T>(std::forward<Args>(args)...);
  on_reset(CurrentMemoryContext, [object] { object->~T(); });
  return object;
}

// `name` must be a string literal.
inline MemoryContext new_context(MemoryContext parent, const char* name) {
  return AllocSetContextCreateInternal(parent, name, ALLOCSET_SMALL_MINSIZE, ALLOCSET_SMALL_INITSIZE,
                                       static_cast<Size>(ALLOCSET_DEFAULT_MAXSIZE));
}

}  // namespace colocate::pg
