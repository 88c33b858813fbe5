#include "colocate/catalog/token.hpp"

#include "colocate/pg/memory.hpp"

extern "C" {
#include "access/hash.h"
#include "utils/multirangetypes.h"
#include "utils/rangetypes.h"
}

namespace colocate::catalog {
namespace {

constexpr uint32 kNullHash = 0;

// Mixing 0 gives 0, so a lone value keeps its hash.
uint32 fold(uint32 so_far, uint32 next) { return murmurhash32(so_far) + next; }

// These hash by OID, which differs between nodes, and their names can change.
bool names_catalog_object(Oid type, Oid /*unused*/) {
  constexpr std::array<Oid, 12> kTypes{REGPROCOID,      REGPROCEDUREOID, REGOPEROID,      REGOPERATOROID,
                                       REGCLASSOID,     REGTYPEOID,      REGCONFIGOID,    REGDICTIONARYOID,
                                       REGNAMESPACEOID, REGROLEOID,      REGCOLLATIONOID, ACLITEMOID};
  return std::find(kTypes.begin(), kTypes.end(), type) != kTypes.end();
}

// The family's hash function for values of `type`.
Oid hash_function(Oid family, Oid type) {
  const Oid exact = get_opfamily_proc(family, type, type, HASHSTANDARD_PROC);
  if (OidIsValid(exact)) return exact;
  const Oid default_class = GetDefaultOpClass(type, HASH_AM_OID);
  if (!OidIsValid(default_class) || get_opclass_family(default_class) != family) return InvalidOid;
  const Oid input = get_opclass_input_type(default_class);
  return get_opfamily_proc(family, input, input, HASHSTANDARD_PROC);
}

// Strings that are equal under a deterministic collation have the same bytes.
Oid hashing_collation(Oid collation) {
  return OidIsValid(collation) && !get_collation_isdeterministic(collation) ? collation : InvalidOid;
}

using HasherKey = std::array<Oid, 3>;

struct HashOfKey {
  size_t operator()(const HasherKey& key) const { return fold(fold(key[0], key[1]), key[2]); }
};

}  // namespace

bool contains_type(Oid type, bool (*test)(Oid, Oid), Oid argument) {
  check_stack_depth();
  type = getBaseType(type);
  if (test(type, argument)) return true;
  for (Oid part : {get_element_type(type), get_range_subtype(type), get_multirange_range(type)}) {
    if (OidIsValid(part)) return contains_type(part, test, argument);
  }
  if (get_typtype(type) != TYPTYPE_COMPOSITE) return false;
  TupleDesc fields = lookup_rowtype_tupdesc_copy(type, -1);
  for (int i = 0; i < fields->natts; ++i) {
    const auto* field = TupleDescAttr(fields, i);
    if (!field->attisdropped && contains_type(field->atttypid, test, argument)) return true;
  }
  return false;
}

Oid key_hash_family(Oid type) {
  const TypeCacheEntry* entry =
      lookup_type_cache(getBaseType(type), TYPECACHE_HASH_OPFAMILY | TYPECACHE_HASH_PROC);
  return OidIsValid(entry->hash_proc) && !contains_type(type, names_catalog_object) ? entry->hash_opf
                                                                                    : InvalidOid;
}

KeyColumn key_column(Oid relid, AttrNumber attnum) {
  KeyColumn column{.attnum = attnum};
  int32 typmod;
  get_atttypetypmodcoll(relid, attnum, &column.type, &typmod, &column.collation);
  column.collation = hashing_collation(column.collation);
  column.hash_family = key_hash_family(column.type);
  if (!OidIsValid(column.hash_family)) {
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
            errmsg("column \"%s\" of table \"%s\" cannot be in a distribution key",
                   get_attname(relid, attnum, false), get_rel_name(relid)),
            errdetail("Type %s has no hash function that gives the same result on every node.",
                      format_type_be(column.type)),
            errhint("Choose another column, or add a generated column of type text and distribute by that."));
  }
  return column;
}

const ColumnHasher* ColumnHasher::find(const KeyColumn& column, Oid type) {
  static auto* const known = pg::in_context(pg::new_context(TopMemoryContext, "colocate hashers"), [] {
    return pg::make<pg::HashMap<HasherKey, const ColumnHasher*, HashOfKey>>();
  });
  const HasherKey key{column.hash_family, column.collation, type};
  if (const auto found = known->find(key); found != known->end()) return found->second;

  const Oid base = getBaseType(type);
  const Oid function = hash_function(column.hash_family, base);
  if (!OidIsValid(function)) return nullptr;

  MemoryContext context = known->get_allocator().context;
  auto* hasher = pg::in_context(context, [] { return pg::make<ColumnHasher>(); });
  hasher->type_ = base;
  hasher->collation_ = OidIsValid(column.collation) ? column.collation : C_COLLATION_OID;
  fmgr_info_cxt(function, &hasher->function_, context);
  // Containers are always taken apart: their tokens must not depend on what they may come to contain.
  if (function == F_HASHENUM) hasher->method_ = Method::enum_label;
  if (function == F_HASH_ARRAY) hasher->method_ = Method::array;
  if (function == F_HASH_RECORD) hasher->method_ = Method::composite;
  if (function == F_HASH_RANGE) hasher->method_ = Method::range;
  if (function == F_HASH_MULTIRANGE) hasher->method_ = Method::multirange;
  known->emplace(key, hasher);
  return hasher;
}

const ColumnHasher* ColumnHasher::for_part(Oid type, Oid collation) {
  const Oid family = lookup_type_cache(getBaseType(type), TYPECACHE_HASH_OPFAMILY)->hash_opf;
  const ColumnHasher* hasher =
      find({.type = type, .hash_family = family, .collation = hashing_collation(collation)}, type);
  if (hasher == nullptr) {
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
            errmsg("could not identify a hash function for type %s", format_type_be(type)));
  }
  return hasher;
}

uint32 ColumnHasher::hash(NullableDatum value) const {
  if (value.isnull) return kNullHash;
  switch (method_) {
    case Method::function: return DatumGetUInt32(FunctionCall1Coll(&function_, collation_, value.value));
    case Method::enum_label: {
      char* label = DatumGetCString(DirectFunctionCall1(enum_out, value.value));
      const uint32 result =
          hash_bytes(reinterpret_cast<unsigned char*>(label), static_cast<int>(strlen(label)));
      pfree(label);
      return result;
    }
    case Method::array: return hash_array(value.value);
    case Method::composite: return hash_composite(value.value);
    case Method::range: return hash_range(value.value);
    case Method::multirange: {
      TypeCacheEntry* range_type = lookup_type_cache(type_, TYPECACHE_MULTIRANGE_INFO)->rngtype;
      const MultirangeType* ranges = DatumGetMultirangeTypeP(value.value);
      uint32 result = 0;
      for (uint32 i = 0; i < ranges->rangeCount; ++i) {
        result =
            fold(result,
                 hash_range(PointerGetDatum(multirange_get_range(range_type, ranges, static_cast<int>(i)))));
      }
      return result;
    }
  }
  pg_unreachable();
}

uint32 ColumnHasher::hash_array(Datum value) const {
  ArrayType* array = DatumGetArrayTypeP(value);
  const ColumnHasher* elements = for_part(ARR_ELEMTYPE(array), collation_);
  ArrayIterator iterator = array_create_iterator(array, 0, nullptr);
  uint32 result = 0;
  for (NullableDatum element; array_iterate(iterator, &element.value, &element.isnull);) {
    result = fold(result, elements->hash(element));
  }
  array_free_iterator(iterator);
  return result;
}

// NULL fields are left out, so adding a field to the type changes no token.
uint32 ColumnHasher::hash_composite(Datum value) const {
  check_stack_depth();
  HeapTupleHeader header = DatumGetHeapTupleHeader(value);
  HeapTupleData tuple{.t_len = HeapTupleHeaderGetDatumLength(header), .t_data = header};
  TupleDesc fields =
      lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(header), HeapTupleHeaderGetTypMod(header));
  uint32 result = 0;
  for (int i = 0; i < fields->natts; ++i) {
    const auto* field = TupleDescAttr(fields, i);
    if (field->attisdropped) continue;
    NullableDatum part{};
    part.value = heap_getattr(&tuple, i + 1, fields, &part.isnull);
    if (!part.isnull) result = fold(result, for_part(field->atttypid, field->attcollation)->hash(part));
  }
  ReleaseTupleDesc(fields);
  return result;
}

uint32 ColumnHasher::hash_range(Datum value) const {
  const RangeType* range = DatumGetRangeTypeP(value);
  TypeCacheEntry* type = lookup_type_cache(RangeTypeGetOid(range), TYPECACHE_RANGE_INFO);
  RangeBound lower;
  RangeBound upper;
  bool empty;
  range_deserialize(type, range, &lower, &upper, &empty);
  if (empty) return kNullHash;
  const ColumnHasher* bounds = for_part(type->rngelemtype->type_id, type->rng_collation);
  return fold(bounds->hash({lower.val, lower.infinite}), bounds->hash({upper.val, upper.infinite}));
}

Token combine_hashes(std::span<const uint32> hashes) {
  return std::accumulate(hashes.begin(), hashes.end(), uint32{0}, fold);
}

}  // namespace colocate::catalog
