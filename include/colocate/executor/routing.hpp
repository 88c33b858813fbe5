// Which nodes a scan's arguments, or a moving row, belong to.
#pragma once

#include "colocate/catalog/token.hpp"
#include "colocate/executor/plan.hpp"
#include "colocate/remote/message.hpp"

namespace colocate::executor {

using Values = std::span<const NullableDatum>;

// As resolve in plan.hpp, under the map that the statement began with.
pg::Vector<NodeId> resolve(const Targets& targets, const catalog::Group& group, Values arguments);

// Adds to a sorted set.
void add_node(pg::Vector<NodeId>& nodes, NodeId node);

bool has_array(const List* pin);

// The token of a pin that has no array.
Token token_of(const List* pin, Values arguments);

// For each of `nodes`, the arguments without the array elements that it does not own. Empty if no pin
// narrows.
pg::Vector<Values> narrow(const Targets& targets, const catalog::Group& group, Values arguments,
                          std::span<const NodeId> nodes);

// Sends each row of an input to the target that owns its key.
class RowRouter {
 public:
  static constexpr int kDropped = -1;

  // `key` is Input::key, and may be empty.
  RowRouter(const List* key, const catalog::Group& group, std::span<const NodeId> targets);
  explicit RowRouter(remote::Reader& in);
  void put(remote::Writer& out) const;

  bool broadcasts() const { return columns_.empty(); }
  int target_count() const { return target_count_; }

  // An index into the targets, or kDropped.
  int target_of(TupleTableSlot* row) const;

 private:
  struct Column {
    catalog::KeyColumn key;
    Oid type;
    int position;
    const catalog::ColumnHasher* hasher;
  };

  pg::Vector<Column> columns_;
  pg::Vector<core::Shard> shards_;  // with a target's index as the owner
  int target_count_;
  MemoryContext row_memory_ = pg::new_context(CurrentMemoryContext, "colocate routed row");
};

}  // namespace colocate::executor
