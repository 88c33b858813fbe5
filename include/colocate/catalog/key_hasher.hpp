// The tokens of a table's rows.
#pragma once

#include "colocate/catalog/token.hpp"
#include "colocate/pg/memory.hpp"

namespace colocate::catalog {

// Lives in the memory context that is current when it is made.
class KeyHasher {
 public:
  explicit KeyHasher(std::span<const KeyColumn> key) : hashes_(key.size()) {
    for (const KeyColumn& column : key) {
      columns_.emplace_back(column.attnum, ColumnHasher::find(column, column.type));
    }
  }

  // `values` are in key order.
  Token token(const NullableDatum* values) {
    for (size_t i = 0; i < columns_.size(); ++i) hashes_[i] = columns_[i].second->hash(values[i]);
    return combine_hashes(hashes_);
  }

  Token token(TupleTableSlot* row) {
    for (size_t i = 0; i < columns_.size(); ++i) {
      NullableDatum value{};
      value.value = slot_getattr(row, columns_[i].first, &value.isnull);
      hashes_[i] = columns_[i].second->hash(value);
    }
    return combine_hashes(hashes_);
  }

 private:
  pg::Vector<std::pair<AttrNumber, const ColumnHasher*>> columns_;
  pg::Vector<uint32> hashes_;
};

}  // namespace colocate::catalog
