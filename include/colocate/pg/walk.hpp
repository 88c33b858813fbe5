// The one tree walker and the one tree mutator, taking lambdas.
#pragma once

#include "colocate/pg/nodes.hpp"

namespace colocate::pg {

namespace detail {
#if PG_VERSION_NUM >= 160000
using Walker = tree_walker_callback;
using Mutator = tree_mutator_callback;
#else
using Walker = bool (*)();
using Mutator = Node* (*)();
#endif

template <class Callback, class Result>
Callback callback(Result (*function)(Node*, void*)) {
  return reinterpret_cast<Callback>(reinterpret_cast<void (*)()>(function));
}
}  // namespace detail

enum class Step { descend, skip, stop };

// Calls `visit(node, depth)` on every node, parents first: expressions, range-table entries and subqueries.
// `depth` counts the queries around the node, leaving out a `root` that is itself a Query, so a Var belongs
// to the root's level when its varlevelsup equals `depth`. A Query is reported at the depth of its own
// expressions. Returns whether the visitor stopped the walk.
template <class Visit>
bool walk(const void* root, Visit&& visit) {
  struct State {
    Visit& visit;
    int depth;

    static bool step(Node* node, void* opaque) {
      if (node == nullptr) return false;
      auto& state = *static_cast<State*>(opaque);
      auto* query = try_cast<Query>(node);
      const int depth = state.depth + (query ? 1 : 0);
      const Step next = state.visit(node, depth);
      if (next != Step::descend) return next == Step::stop;
      // The commonest nodes go without PostgreSQL's walker, which costs more than most visits.
      switch (nodeTag(node)) {
        case T_RangeTblEntry:  // range_table_walker descends by itself
        case T_RangeTblRef:
        case T_Var:
        case T_Const:
        case T_Param: return false;
        case T_TargetEntry: return step(as_node(reinterpret_cast<TargetEntry*>(node)->expr), opaque);
        case T_List:
          for (auto* item : each<Node>(reinterpret_cast<List*>(node))) {
            if (step(item, opaque)) return true;
          }
          return false;
        default: break;
      }
      const auto walker = detail::callback<detail::Walker>(&step);
      if (!query) return expression_tree_walker(node, walker, opaque);
      state.depth = depth;
      const bool stopped = query_tree_walker(query, walker, opaque, QTW_EXAMINE_RTES_BEFORE);
      state.depth = depth - 1;
      return stopped;
    }
  } state{visit, is<Query>(root) ? -1 : 0};
  return State::step(as_node(root), &state);
}

// Calls `visit(node)` or `visit(node, depth)` on every T under `root`.
template <class T, class Visit>
void for_each(const void* root, Visit&& visit) {
  walk(root, [&](Node* node, int depth) {
    if (auto* match = try_cast<T>(node)) {
      if constexpr (std::is_invocable_v<Visit, T*, int>) {
        visit(match, depth);
      } else {
        visit(match);
      }
    }
    return Step::descend;
  });
}

// Whether `test(node)` or `test(node, depth)` holds for some T under `root`.
template <class T, class Test>
bool any_of(const void* root, Test&& test) {
  return walk(root, [&](Node* node, int depth) {
    auto* match = try_cast<T>(node);
    if (!match) return Step::descend;
    if constexpr (std::is_invocable_v<Test, T*, int>) {
      return test(match, depth) ? Step::stop : Step::descend;
    } else {
      return test(match) ? Step::stop : Step::descend;
    }
  });
}

// Copies the tree. Where `replace(node, depth)` returns a node, that takes the original's place and is not
// descended into; where it returns null, the copy goes on. `depth` is as for walk.
template <class T, class Replace>
T* mutate(const T* root, Replace&& replace) {
  struct State {
    Replace& replace;
    int depth;

    static Node* step(Node* node, void* opaque) {
      if (node == nullptr) return nullptr;
      auto& state = *static_cast<State*>(opaque);
      auto* query = try_cast<Query>(node);
      const int depth = state.depth + (query ? 1 : 0);
      if (Node* replacement = state.replace(node, depth)) return replacement;
      const auto mutator = detail::callback<detail::Mutator>(&step);
      if (!query) return expression_tree_mutator(node, mutator, opaque);
      state.depth = depth;
      query = query_tree_mutator(query, mutator, opaque, 0);
      state.depth = depth - 1;
      return as_node(query);
    }
  } state{replace, is<Query>(root) ? -1 : 0};
  return reinterpret_cast<T*>(State::step(as_node(root), &state));
}

}  // namespace colocate::pg
