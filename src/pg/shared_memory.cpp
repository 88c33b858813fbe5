#include "colocate/pg/shared_memory.hpp"

namespace colocate::pg {
namespace {

SharedArea* first_area = nullptr;
shmem_request_hook_type next_request;
shmem_startup_hook_type next_startup;

}  // namespace

SharedArea::SharedArea(const char* name, size_t (*size)(), void (*initialize)(void*))
    : name_(name), size_(size), initialize_(initialize), next_(std::exchange(first_area, this)) {}

void SharedArea::install() {
  next_request = std::exchange(shmem_request_hook, [] {
    if (next_request) next_request();
    for (const SharedArea* area = first_area; area != nullptr; area = area->next_) {
      RequestAddinShmemSpace(area->size_());
      RequestNamedLWLockTranche(area->name_, 1);
    }
  });
  next_startup = std::exchange(shmem_startup_hook, [] {
    if (next_startup) next_startup();
    for (SharedArea* area = first_area; area != nullptr; area = area->next_) {
      bool found;
      area->memory_ = ShmemInitStruct(area->name_, area->size_(), &found);
      area->lock_ = &GetNamedLWLockTranche(area->name_)->lock;
      if (!found) area->initialize_(memset(area->memory_, 0, area->size_()));
    }
  });
}

}  // namespace colocate::pg
