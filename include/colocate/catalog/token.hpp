// The token function. Stored rows depend on it: it must never change.
#pragma once

#include "colocate/catalog/cache.hpp"

namespace colocate::catalog {

// Hashes the values of one key column. Equal values give equal hashes on every node, also for types that
// PostgreSQL hashes by OID, such as enums.
class ColumnHasher {
 public:
  // For values of `type`, which is the column's own or another that its hash family takes (a domain or a
  // binary-compatible type too); otherwise null. `column.attnum` is not used. Cached for the session.
  static const ColumnHasher* find(const KeyColumn& column, Oid type);

  uint32 hash(NullableDatum value) const;

 private:
  enum class Method : uint8 { function, enum_label, array, composite, range, multirange };

  static const ColumnHasher* for_part(Oid type, Oid collation);
  uint32 hash_array(Datum value) const;
  uint32 hash_composite(Datum value) const;
  uint32 hash_range(Datum value) const;

  Method method_ = Method::function;
  Oid type_ = InvalidOid;
  Oid collation_ = InvalidOid;
  mutable FmgrInfo function_{};
};

// The default hash operator family of a type, or InvalidOid if it cannot be a key's.
Oid key_hash_family(Oid type);

// Whether `test` holds for the type or for one that its values contain, looking through domains.
bool contains_type(Oid type, bool (*test)(Oid part, Oid argument), Oid argument = InvalidOid);

// The token of a key, from the hashes of its columns in key order. No columns give a fixed token.
Token combine_hashes(std::span<const uint32> hashes);

}  // namespace colocate::catalog
