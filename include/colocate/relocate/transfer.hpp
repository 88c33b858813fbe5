// Which rows of one table go from which node to which.
#pragma once

#include "colocate/catalog/key_hasher.hpp"
#include "colocate/remote/message.hpp"

namespace colocate::relocate {

// Where a table's rows are. Every row has one owner; a reference table's are owned by the home node.
struct Layout {
  std::span<const AttrNumber> key;
  std::span<const core::Shard> shards;
  std::span<const NodeId> copies;  // the nodes that hold every row

  bool has_copy(NodeId node) const;
  bool owns_some(NodeId node) const;
  bool holds_some(NodeId node) const { return has_copy(node) || owns_some(node); }
  bool holds_all(NodeId node) const;

  // With neighbouring shards of one owner joined: smaller to send, and quicker to search.
  Layout condensed() const;
};

void put_layout(remote::Writer& out, const Layout& layout);
Layout get_layout(remote::Reader& in);

// The layout in force, with the table's own column numbers. Its shards last as long as the transaction.
Layout layout_now(Oid relid);

// For a table with storage of its own: each partition has its own transfer.
struct Transfer {
  Oid relid;
  Layout from;
  Layout to;

  // These err towards true.
  bool sends(NodeId node) const;
  bool receives(NodeId node) const;
  bool loses(NodeId node) const;

  // The same rows on their way back.
  Transfer reversed() const { return {relid, to, from}; }
};

void put_transfer(remote::Writer& out, const Transfer& transfer);
Transfer get_transfer(remote::Reader& in);

// Tells where a layout puts each row.
class RowLocator {
 public:
  RowLocator(Oid relid, const Layout& layout);

  Token token(TupleTableSlot* row) { return hasher_.token(row); }
  NodeId owner(TupleTableSlot* row) {
    return layout_.shards.size() == 1 ? layout_.shards.front().owner
                                      : core::PlacementMap{layout_.shards}.owner_of(token(row));
  }
  bool holds(NodeId node, TupleTableSlot* row) { return layout_.has_copy(node) || owner(row) == node; }

 private:
  Layout layout_;
  catalog::KeyHasher hasher_;
};

template <class T>
void put_span(remote::Writer& out, std::span<const T> items) {
  static_assert(std::is_trivially_copyable_v<T>);
  out.put_bytes({reinterpret_cast<const char*>(items.data()), items.size_bytes()});
}

// A copy, in the current memory context.
template <class T>
std::span<const T> get_span(remote::Reader& in) {
  const std::string_view bytes = in.get_bytes();
  void* items = memcpy(palloc(bytes.size()), bytes.data(), bytes.size());
  return {static_cast<const T*>(items), bytes.size() / sizeof(T)};
}

template <class Items, class Item>
bool contains(const Items& items, const Item& item) {
  return std::find(items.begin(), items.end(), item) != items.end();
}

}  // namespace colocate::relocate
