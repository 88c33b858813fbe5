// The node that a table's row belongs on.
#pragma once

#include "colocate/catalog/token.hpp"

namespace colocate::executor {

class RowOwner {
 public:
  explicit RowOwner(const catalog::Table& table) : table_(table) {
    for (size_t i = 0; i < table.key.size(); ++i) {
      hashers_.at(i) = catalog::ColumnHasher::find(table.key[i], table.key[i].type);
    }
  }

  NodeId of(TupleTableSlot* row) const {
    std::array<uint32, INDEX_MAX_KEYS> hashes;
    for (size_t i = 0; i < table_.key.size(); ++i) {
      NullableDatum value;
      value.value = slot_getattr(row, table_.key[i].attnum, &value.isnull);
      hashes[i] = hashers_[i]->hash(value);
    }
    return table_.group->map.owner_of(catalog::combine_hashes({hashes.data(), table_.key.size()}));
  }

 private:
  const catalog::Table& table_;
  std::array<const catalog::ColumnHasher*, INDEX_MAX_KEYS> hashers_;
};

inline bool has_generated_key(const catalog::Table& table) {
  return std::any_of(table.key.begin(), table.key.end(), [&](const catalog::KeyColumn& column) {
    return get_attgenerated(table.relid, column.attnum) != '\0';
  });
}

}  // namespace colocate::executor
