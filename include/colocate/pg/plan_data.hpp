// C++ structs that live inside plans, where copyObject must be able to copy them.
#pragma once

#include "colocate/pg/nodes.hpp"

namespace colocate::pg {

// Base of a struct T with a `static constexpr char kName[]` and a `void copy_children()` that replaces each
// pointer member by a copy. Such plans are never serialised: a coordinator's plan has no parallel workers.
template <class T>
struct PlanData {
  ExtensibleNode node;

  static T* create() {
    static_assert(std::is_trivially_copyable_v<T>, "copyObject copies the bytes");
    [[maybe_unused]] static const bool registered = (RegisterExtensibleNodeMethods(&kMethods), true);
    T* data = new (palloc0(sizeof(T))) T{};
    data->node.type = T_ExtensibleNode;
    data->node.extnodename = T::kName;
    return data;
  }

 private:
  static void copy_node(ExtensibleNode* to, const ExtensibleNode* from) {
    *reinterpret_cast<T*>(to) = *reinterpret_cast<const T*>(from);
    to->extnodename = T::kName;
    reinterpret_cast<T*>(to)->copy_children();
  }

  static inline const ExtensibleNodeMethods kMethods{
      .extnodename = T::kName,
      .node_size = sizeof(T),
      .nodeCopy = copy_node,
      .nodeEqual = [](const ExtensibleNode* a, const ExtensibleNode* b) { return a == b; },
      .nodeOut = [](StringInfo, const ExtensibleNode*) {},
      .nodeRead = [](ExtensibleNode*) { elog(ERROR, "%s cannot be read from text", T::kName); }};
};

}  // namespace colocate::pg
