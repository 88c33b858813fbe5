// Shorthands for the calls that relocations make.
#pragma once

#include "colocate/catalog/cache.hpp"
#include "colocate/pg/memory.hpp"
#include "colocate/remote/call.hpp"

namespace colocate::relocate {

template <class Test>
pg::Vector<NodeId> nodes_where(Test&& test) {
  pg::Vector<NodeId> nodes;
  std::ranges::copy_if(catalog::node_ids(), std::back_inserter(nodes), test);
  return nodes;
}

template <class T>
void reply_with(remote::Request& request, const T& value) {
  static_assert(std::is_trivially_copyable_v<T>);
  request.reply({reinterpret_cast<const char*>(&value), sizeof(T)});
}

template <class T>
T only_reply(remote::Call* call) {
  const T value = remote::Reader(call->next().value_or("")).get<T>();
  call->finish();
  return value;
}

// The calls are in the order of `nodes`. This node's starts last, since it may run to its end at once.
inline pg::Vector<remote::Call*> start_all(std::span<const NodeId> nodes, const remote::Service& service,
                                           remote::Access access, const remote::Writer& request) {
  pg::Vector<remote::Call*> calls(nodes.size());
  for (const bool local : {false, true}) {
    for (size_t i = 0; i < nodes.size(); ++i) {
      if ((nodes[i] == catalog::this_node()) != local) continue;
      calls[i] = remote::start(nodes[i], service, access, request.view());
    }
  }
  return calls;
}

// The one reply of each node.
template <class T>
pg::Vector<T> ask_all(std::span<const NodeId> nodes, const remote::Service& service, remote::Access access,
                      const remote::Writer& request) {
  pg::Vector<T> replies;
  for (remote::Call* call : start_all(nodes, service, access, request))
    replies.push_back(only_reply<T>(call));
  return replies;
}

inline void call_all(std::span<const NodeId> nodes, const remote::Service& service, remote::Access access,
                     const remote::Writer& request) {
  for (remote::Call* call : start_all(nodes, service, access, request)) call->finish();
}

}  // namespace colocate::relocate
