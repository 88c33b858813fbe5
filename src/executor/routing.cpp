#include "colocate/executor/routing.hpp"

#include "colocate/remote/portable_tree.hpp"

extern "C" {
#include "catalog/pg_opfamily.h"
}

namespace colocate::executor {
namespace {

// Past this many keys in one pin, finding their owners costs more than it can save.
constexpr size_t kMaxPinnedKeys = 1 << 20;

using KeyHashes = std::array<uint32, INDEX_MAX_KEYS>;

const catalog::ColumnHasher* hasher_for(const catalog::KeyColumn& column, Oid type) {
  const catalog::ColumnHasher* hasher = catalog::ColumnHasher::find(column, type);
  if (hasher == nullptr) elog(ERROR, "a key cannot be hashed as type %s", format_type_be(type));
  return hasher;
}

uint32 hash_of(const KeyValue& key, NullableDatum value) {
  return hasher_for(key.column, key.type)->hash(value);
}

template <class Visit>
void for_each_element(NullableDatum array, Visit&& visit) {
  if (array.isnull) return;
  ArrayIterator elements = array_create_iterator(DatumGetArrayTypeP(array.value), 0, nullptr);
  for (NullableDatum element{}; array_iterate(elements, &element.value, &element.isnull);) visit(element);
}

// Adds the owners of every combination of the pin's values.
void add_owners(pg::Vector<NodeId>& owners, const List* pin, const catalog::Group& group, Values arguments) {
  pg::Vector<pg::Vector<uint32>> choices;
  size_t keys = 1;
  for (const auto* key : pg::each<KeyValue>(pin)) {
    pg::Vector<uint32>& hashes = choices.emplace_back();
    const auto add = [&](NullableDatum value) { hashes.push_back(hash_of(*key, value)); };
    key->is_array ? for_each_element(arguments[key->position], add) : add(arguments[key->position]);
    keys = std::min(keys * hashes.size(), kMaxPinnedKeys);
  }
  if (keys == kMaxPinnedKeys) return owners.assign(group.nodes.begin(), group.nodes.end());

  KeyHashes hashes;
  for (size_t key = 0; key < keys && owners.size() < group.nodes.size(); ++key) {
    for (size_t column = 0, rest = key; column < choices.size(); rest /= choices[column++].size()) {
      hashes.at(column) = choices[column][rest % choices[column].size()];
    }
    add_node(owners, group.map.owner_of(catalog::combine_hashes({hashes.data(), choices.size()})));
  }
}

// The pin's only array, if that may be narrowed.
const KeyValue* array_to_narrow(const List* pin) {
  const KeyValue* found = nullptr;
  for (const auto* key : pg::each<KeyValue>(pin)) {
    if (!key->is_array) continue;
    if (found != nullptr || !key->narrow) return nullptr;
    found = key;
  }
  return found;
}

int index_of(std::span<const NodeId> nodes, NodeId node) {
  const auto place = std::lower_bound(nodes.begin(), nodes.end(), node);
  return place != nodes.end() && *place == node ? static_cast<int>(place - nodes.begin())
                                                : RowRouter::kDropped;
}

}  // namespace

void add_node(pg::Vector<NodeId>& nodes, NodeId node) {
  const auto place = std::lower_bound(nodes.begin(), nodes.end(), node);
  if (place == nodes.end() || *place != node) nodes.insert(place, node);
}

bool has_array(const List* pin) {
  for (const auto* key : pg::each<KeyValue>(pin)) {
    if (key->is_array) return true;
  }
  return false;
}

Token token_of(const List* pin, Values arguments) {
  KeyHashes hashes;
  size_t count = 0;
  for (const auto* key : pg::each<KeyValue>(pin))
    hashes.at(count++) = hash_of(*key, arguments[key->position]);
  return catalog::combine_hashes({hashes.data(), count});
}

pg::Vector<NodeId> resolve(const Targets& targets, const catalog::Group& group, Values arguments) {
  if (targets.pins == NIL) return {group.nodes.begin(), group.nodes.end()};
  pg::Vector<NodeId> owners;
  for (const auto* pin : pg::each<List>(targets.pins)) {
    if (has_array(pin)) {
      add_owners(owners, pin, group, arguments);
    } else {
      add_node(owners, group.map.owner_of(token_of(pin, arguments)));
    }
  }
  if (owners.empty()) {
    const NodeId here = catalog::this_node();
    owners.push_back(index_of(group.nodes, here) >= 0 ? here : group.nodes.front());
  }
  return owners;
}

pg::Vector<NodeId> resolve(const Targets& targets, Values arguments) {
  return resolve(targets, catalog::group(targets.group), arguments);
}

pg::Vector<Values> narrow(const Targets& targets, const catalog::Group& group, Values arguments,
                          std::span<const NodeId> nodes) {
  pg::Vector<Values> narrowed;
  for (const auto* pin : pg::each<List>(nodes.size() > 1 ? targets.pins : NIL)) {
    const KeyValue* array = array_to_narrow(pin);
    if (array == nullptr || arguments[array->position].isnull) continue;
    while (narrowed.size() < nodes.size()) {
      narrowed.push_back(*pg::make<pg::Vector<NullableDatum>>(arguments.begin(), arguments.end()));
    }

    const Datum whole = PointerGetDatum(DatumGetArrayTypeP(arguments[array->position].value));
    const Oid element_type = ARR_ELEMTYPE(DatumGetArrayTypeP(whole));
    pg::Vector<ArrayBuildState*> shares(nodes.size());
    for (ArrayBuildState*& share : shares) share = initArrayResult(element_type, CurrentMemoryContext, false);
    pg::Vector<NullableDatum> key(arguments.begin(), arguments.end());
    for_each_element({whole, false}, [&](NullableDatum element) {
      key[array->position] = element;
      const int owner = index_of(nodes, group.map.owner_of(token_of(pin, key)));
      if (owner < 0) return;
      accumArrayResult(shares[owner], element.value, element.isnull, element_type, CurrentMemoryContext);
    });
    for (size_t i = 0; i < nodes.size(); ++i) {
      const_cast<Datum&>(narrowed[i][array->position].value) =
          makeArrayResult(shares[i], CurrentMemoryContext);
    }
  }
  return narrowed;
}

RowRouter::RowRouter(const List* key, const catalog::Group& group, std::span<const NodeId> targets)
    : target_count_(static_cast<int>(targets.size())) {
  for (const auto* value : pg::each<KeyValue>(key)) {
    columns_.push_back({value->column, value->type, value->position, hasher_for(value->column, value->type)});
  }
  if (broadcasts()) return;
  shards_.assign(group.map.shards.begin(), group.map.shards.end());
  for (core::Shard& shard : shards_) shard.owner = index_of(targets, shard.owner);
}

void RowRouter::put(remote::Writer& out) const {
  out.put(target_count_);
  out.put(columns_.size());
  for (const Column& column : columns_) {
    remote::put_object(out, TypeRelationId, column.key.type);
    remote::put_object(out, OperatorFamilyRelationId, column.key.hash_family);
    remote::put_object(out, CollationRelationId, column.key.collation);
    remote::put_object(out, TypeRelationId, column.type);
    out.put(column.position);
  }
  out.put(shards_.size());
  for (const core::Shard& shard : shards_) out.put(shard);
}

RowRouter::RowRouter(remote::Reader& in) : target_count_(in.get<int>()) {
  columns_.resize(in.get<size_t>());
  for (Column& column : columns_) {
    column.key.type = remote::get_object(in, TypeRelationId);
    column.key.hash_family = remote::get_object(in, OperatorFamilyRelationId);
    column.key.collation = remote::get_object(in, CollationRelationId);
    column.type = remote::get_object(in, TypeRelationId);
    column.position = in.get<int>();
    column.hasher = hasher_for(column.key, column.type);
  }
  shards_.resize(in.get<size_t>());
  for (core::Shard& shard : shards_) shard = in.get<core::Shard>();
}

int RowRouter::target_of(TupleTableSlot* row) const {
  slot_getallattrs(row);
  KeyHashes hashes;
  size_t count = 0;
  pg::in_context(row_memory_, [&] {
    for (const Column& column : columns_) {
      hashes.at(count++) =
          column.hasher->hash({row->tts_values[column.position], row->tts_isnull[column.position]});
    }
  });
  MemoryContextReset(row_memory_);
  return core::PlacementMap{shards_}.owner_of(catalog::combine_hashes({hashes.data(), count}));
}

}  // namespace colocate::executor
