// Lists of objects that hooks must find.
#pragma once

#include "colocate/pg/memory.hpp"

namespace colocate::pg {

// Keeps `item` in a list that lasts for the session, until `context` is reset or deleted.
inline void enlist(List*& list, void* item, MemoryContext context) {
  on_reset(context, [from = &list, item] { *from = list_delete_ptr(*from, item); });
  in_context(TopMemoryContext, [&] { list = lappend(list, item); });
}

}  // namespace colocate::pg
