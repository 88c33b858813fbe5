// Shorthands for calling several nodes at once.
#pragma once

#include "colocate/catalog/cache.hpp"
#include "colocate/pg/memory.hpp"
#include "colocate/remote/call.hpp"

namespace colocate::remote {

template <class Test>
pg::Vector<NodeId> nodes_where(Test&& test) {
  pg::Vector<NodeId> nodes;
  std::ranges::copy_if(catalog::node_ids(), std::back_inserter(nodes), test);
  return nodes;
}

template <class T>
void reply_with(Request& request, const T& value) {
  static_assert(std::is_trivially_copyable_v<T>);
  request.reply({reinterpret_cast<const char*>(&value), sizeof(T)});
}

// The calls are in the order of `nodes`. This node's starts last, since it may run to its end at once.
inline pg::Vector<Call*> start_all(std::span<const NodeId> nodes, const Service& service, Access access,
                                   const Writer& request) {
  pg::Vector<Call*> calls(nodes.size());
  for (const bool local : {false, true}) {
    for (size_t i = 0; i < nodes.size(); ++i) {
      if ((nodes[i] == catalog::this_node()) != local) continue;
      calls[i] = start(nodes[i], service, access, request.view());
    }
  }
  return calls;
}

// The one reply of each node.
template <class T>
pg::Vector<T> ask_all(std::span<const NodeId> nodes, const Service& service, Access access,
                      const Writer& request) {
  pg::Vector<T> replies;
  for (Call* call : start_all(nodes, service, access, request)) replies.push_back(answer_of<T>(call));
  return replies;
}

inline void call_all(std::span<const NodeId> nodes, const Service& service, Access access,
                     const Writer& request) {
  for (Call* call : start_all(nodes, service, access, request)) call->finish();
}

}  // namespace colocate::remote
