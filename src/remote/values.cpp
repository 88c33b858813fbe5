// Single values. Nothing here calls a type's input or output function, or checks a domain: the value is valid
// already, and must not depend on settings.
#include "colocate/pg/memory.hpp"
#include "colocate/pg/ranges.hpp"
#include "colocate/remote/portable_tree.hpp"
#include "colocate/remote/rows.hpp"

extern "C" {
#include "catalog/pg_enum.h"
#include "catalog/pg_ts_config.h"
#include "catalog/pg_ts_dict.h"
}

namespace colocate::remote {
namespace {

enum class Kind : uint8 { plain, object, acl_item, label, array, record, range, multirange };

struct Encoding {
  Kind kind;
  Oid type = InvalidOid;  // without its domains; for an object, its catalog
  int16 length = 0;
  bool by_value = false;
};

Oid catalog_of_alias_type(Oid type) {
  switch (type) {
    case REGCLASSOID: return RelationRelationId;
    case REGTYPEOID: return TypeRelationId;
    case REGPROCOID:
    case REGPROCEDUREOID: return ProcedureRelationId;
    case REGOPEROID:
    case REGOPERATOROID: return OperatorRelationId;
    case REGCOLLATIONOID: return CollationRelationId;
    case REGCONFIGOID: return TSConfigRelationId;
    case REGDICTIONARYOID: return TSDictionaryRelationId;
    case REGROLEOID: return AuthIdRelationId;
    case REGNAMESPACEOID: return NamespaceRelationId;
    default: return InvalidOid;
  }
}

Encoding look_up_encoding(Oid type) {
  if (const Oid catalog = catalog_of_alias_type(type)) return {Kind::object, catalog};
  const TypeCacheEntry* entry = lookup_type_cache(type, 0);
  if (entry->typtype == TYPTYPE_DOMAIN) return look_up_encoding(getBaseType(type));
  if (entry->typtype == TYPTYPE_ENUM) return {Kind::label, type};
  if (entry->typtype == TYPTYPE_COMPOSITE) return {Kind::record, type};
  // Arrays and ranges hold the OID of a type in their header.
  const bool built_in = type < FirstUnpinnedObjectId;
  if (entry->typtype == TYPTYPE_RANGE && !built_in) return {Kind::range, type};
  if (entry->typtype == TYPTYPE_MULTIRANGE && !built_in) return {Kind::multirange, type};
  if (IsTrueArrayType(entry) && !(built_in && travels_as_is(entry->typelem))) return {Kind::array};
  return {Kind::plain, type, entry->typlen, entry->typbyval};
}

Encoding encoding_of(Oid type) {
  switch (type) {
    case BOOLOID: return {Kind::plain, type, 1, true};
    case INT2OID: return {Kind::plain, type, 2, true};
    case INT4OID:
    case DATEOID: return {Kind::plain, type, 4, true};
    case INT8OID:
    case FLOAT8OID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID: return {Kind::plain, type, 8, FLOAT8PASSBYVAL};
    case TEXTOID:
    case VARCHAROID:
    case BPCHAROID:
    case BYTEAOID:
    case NUMERICOID: return {Kind::plain, type, -1, false};
    case ACLITEMOID: return {Kind::acl_item};
    case RECORDOID: return {Kind::record, type};
    case ANYARRAYOID: return {Kind::array};
    default: return look_up_encoding(type);
  }
}

void put_plain(Writer& out, const Encoding& encoding, Datum value) {
  if (encoding.by_value) return out.put(value);
  if (encoding.length != -1) {
    return out.put_bytes({DatumGetPointer(value), datumGetSize(value, false, encoding.length)});
  }
  varlena* whole = PG_DETOAST_DATUM_PACKED(value);
  out.put_bytes({VARDATA_ANY(whole), VARSIZE_ANY_EXHDR(whole)});
  if (PointerGetDatum(whole) != value) pfree(whole);
}

Datum get_plain(Reader& in, const Encoding& encoding) {
  if (encoding.by_value) return in.get<Datum>();
  const std::string_view bytes = in.get_bytes();
  if (encoding.length > 0 && bytes.size() != static_cast<size_t>(encoding.length)) Reader::malformed();
  if (encoding.length == -2 && !bytes.ends_with('\0')) Reader::malformed();
  const size_t header = encoding.length == -1 ? VARHDRSZ : 0;
  auto* value = static_cast<char*>(palloc(header + bytes.size()));
  if (header != 0) SET_VARSIZE(value, header + bytes.size());
  bytes.copy(value + header, bytes.size());
  return PointerGetDatum(value);
}

void put_label(Writer& out, Datum value) {
  out.put_text(DatumGetCString(DirectFunctionCall1(enum_out, value)));
}

Datum get_label(Reader& in, Oid type) {
  const char* label = in.get_text();
  const Oid value =
      GetSysCacheOid2(ENUMTYPOIDNAME, Anum_pg_enum_oid, ObjectIdGetDatum(type), CStringGetDatum(label));
  if (value == InvalidOid) {
    ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
            errmsg("enum %s does not have the value \"%s\" on every node", format_type_be(type), label));
  }
  return ObjectIdGetDatum(value);
}

void put_acl_item(Writer& out, const AclItem& item) {
  put_object(out, AuthIdRelationId, item.ai_grantee);
  put_object(out, AuthIdRelationId, item.ai_grantor);
  out.put(item.ai_privs);
}

Datum get_acl_item(Reader& in) {
  auto* item = static_cast<AclItem*>(palloc0(sizeof(AclItem)));
  item->ai_grantee = get_object(in, AuthIdRelationId);
  item->ai_grantor = get_object(in, AuthIdRelationId);
  item->ai_privs = in.get<AclMode>();
  return PointerGetDatum(item);
}

void put_array(Writer& out, ArrayType* array) {
  put_object(out, TypeRelationId, ARR_ELEMTYPE(array));
  out.put(ARR_NDIM(array));
  for (int i = 0; i < ARR_NDIM(array); ++i) {
    out.put(ARR_DIMS(array)[i]);
    out.put(ARR_LBOUND(array)[i]);
  }
  ArrayIterator elements = array_create_iterator(array, 0, nullptr);
  for (NullableDatum element{}; array_iterate(elements, &element.value, &element.isnull);) {
    put_value(out, ARR_ELEMTYPE(array), element);
  }
}

// Values and null flags as PostgreSQL's constructors take them.
struct Fields {
  explicit Fields(int count)
      : values(static_cast<Datum*>(palloc(count * sizeof(Datum)))),
        nulls(static_cast<bool*>(palloc(count))) {}
  void set(int index, NullableDatum field) const {
    values[index] = field.value;
    nulls[index] = field.isnull;
  }
  Datum* values;
  bool* nulls;
};

Datum get_array(Reader& in) {
  const Oid type = get_object(in, TypeRelationId);
  const int dimensions = in.get<int>();
  if (dimensions < 0 || dimensions > MAXDIM) Reader::malformed();
  std::array<int, MAXDIM> sizes{};
  std::array<int, MAXDIM> lower_bounds{};
  for (int i = 0; i < dimensions; ++i) {
    sizes[i] = in.get<int>();
    lower_bounds[i] = in.get<int>();
  }
  const int count = in.check_count(ArrayGetNItems(dimensions, sizes.data()));
  const Fields elements(count);
  for (int i = 0; i < count; ++i) elements.set(i, get_value(in, type));
  const TypeCacheEntry* element = lookup_type_cache(type, 0);
  return PointerGetDatum(construct_md_array(elements.values, elements.nulls, dimensions, sizes.data(),
                                            lower_bounds.data(), type, element->typlen, element->typbyval,
                                            element->typalign));
}

// An anonymous record's shape is known only to the backend that made it, so it travels along.
void put_shape(Writer& out, TupleDesc shape) {
  int live = 0;
  for (int i = 0; i < shape->natts; ++i) live += TupleDescAttr(shape, i)->attisdropped ? 0 : 1;
  out.put(live);
  for (int i = 0; i < shape->natts; ++i) {
    const auto* field = TupleDescAttr(shape, i);
    if (field->attisdropped) continue;
    out.put_text(NameStr(field->attname));
    put_object(out, TypeRelationId, field->atttypid);
    out.put(field->atttypmod);
    put_object(out, CollationRelationId, field->attcollation);
  }
}

TupleDesc get_shape(Reader& in) {
  const int count = in.check_count(in.get<int>());
  if (count > MaxTupleAttributeNumber) Reader::malformed();
  TupleDesc shape = CreateTemplateTupleDesc(count);
  for (AttrNumber number = 1; number <= shape->natts; ++number) {
    const char* name = in.get_text();
    const Oid type = get_object(in, TypeRelationId);
    TupleDescInitEntry(shape, number, name, type, in.get<int32>(), 0);
    TupleDescInitEntryCollation(shape, number, get_object(in, CollationRelationId));
  }
  return BlessTupleDesc(shape);
}

void put_record(Writer& out, HeapTupleHeader record) {
  const Oid type = HeapTupleHeaderGetTypeId(record);
  TupleDesc shape = lookup_rowtype_tupdesc(type, HeapTupleHeaderGetTypMod(record));
  put_object(out, TypeRelationId, type);
  if (type == RECORDOID) put_shape(out, shape);
  HeapTupleData tuple{.t_len = HeapTupleHeaderGetDatumLength(record), .t_data = record};
  const Fields fields(shape->natts);
  heap_deform_tuple(&tuple, shape, fields.values, fields.nulls);
  for (int i = 0; i < shape->natts; ++i) {
    const auto* field = TupleDescAttr(shape, i);
    if (!field->attisdropped) put_value(out, field->atttypid, {fields.values[i], fields.nulls[i]});
  }
  ReleaseTupleDesc(shape);
}

Datum get_record(Reader& in) {
  const Oid type = get_object(in, TypeRelationId);
  TupleDesc shape = type == RECORDOID ? get_shape(in) : lookup_rowtype_tupdesc(type, -1);
  const Fields fields(shape->natts);
  for (int i = 0; i < shape->natts; ++i) {
    const auto* field = TupleDescAttr(shape, i);
    fields.set(i, field->attisdropped ? NullableDatum{0, true} : get_value(in, field->atttypid));
  }
  HeapTuple tuple = heap_form_tuple(shape, fields.values, fields.nulls);
  ReleaseTupleDesc(shape);
  return HeapTupleGetDatum(tuple);
}

TypeCacheEntry* range_type(Oid type) { return lookup_type_cache(type, TYPECACHE_RANGE_INFO); }

void put_range(Writer& out, const RangeType* range) {
  TypeCacheEntry* type = range_type(RangeTypeGetOid(range));
  std::array<RangeBound, 2> bounds{};
  bool empty = false;
  range_deserialize(type, range, &bounds[0], &bounds[1], &empty);
  out.put(empty);
  for (const RangeBound& bound : bounds) {
    out.put(bound.inclusive);
    put_value(out, type->rngelemtype->type_id, {bound.val, empty || bound.infinite});
  }
}

RangeType* get_range(Reader& in, TypeCacheEntry* type) {
  const bool empty = in.get<bool>();
  std::array<RangeBound, 2> bounds{};
  bounds[0].lower = true;
  for (RangeBound& bound : bounds) {
    bound.inclusive = in.get<bool>();
    const NullableDatum value = get_value(in, type->rngelemtype->type_id);
    bound.val = value.value;
    bound.infinite = value.isnull;
  }
  return pg::serialize_range(type, &bounds[0], &bounds[1], empty);
}

void put_multirange(Writer& out, Oid type, const MultirangeType* multirange) {
  TypeCacheEntry* ranges = range_type(get_multirange_range(type));
  out.put(multirange->rangeCount);
  for (uint32 i = 0; i < multirange->rangeCount; ++i) {
    put_range(out, multirange_get_range(ranges, multirange, static_cast<int>(i)));
  }
}

Datum get_multirange(Reader& in, Oid type) {
  TypeCacheEntry* range = range_type(get_multirange_range(type));
  pg::Vector<RangeType*> ranges(in.check_count(in.get<int>()));
  for (RangeType*& member : ranges) member = get_range(in, range);
  return PointerGetDatum(make_multirange(type, range, static_cast<int32>(ranges.size()), ranges.data()));
}

Datum get_datum(Reader& in, const Encoding& encoding) {
  switch (encoding.kind) {
    case Kind::plain: return get_plain(in, encoding);
    case Kind::object: return ObjectIdGetDatum(get_object(in, encoding.type));
    case Kind::acl_item: return get_acl_item(in);
    case Kind::label: return get_label(in, encoding.type);
    case Kind::array: return get_array(in);
    case Kind::record: return get_record(in);
    case Kind::range: return PointerGetDatum(get_range(in, range_type(encoding.type)));
    case Kind::multirange: return get_multirange(in, encoding.type);
  }
  pg_unreachable();
}

}  // namespace

bool travels_as_is(Oid type) { return encoding_of(type).kind == Kind::plain; }

void put_value(Writer& out, Oid type, NullableDatum value) {
  out.put(value.isnull);
  if (value.isnull) return;
  check_stack_depth();
  const Encoding encoding = encoding_of(type);
  switch (encoding.kind) {
    case Kind::plain: return put_plain(out, encoding, value.value);
    case Kind::object: return put_object(out, encoding.type, DatumGetObjectId(value.value));
    case Kind::acl_item: return put_acl_item(out, *DatumGetAclItemP(value.value));
    case Kind::label: return put_label(out, value.value);
    case Kind::array: return put_array(out, DatumGetArrayTypeP(value.value));
    case Kind::record: return put_record(out, DatumGetHeapTupleHeader(value.value));
    case Kind::range: return put_range(out, DatumGetRangeTypeP(value.value));
    case Kind::multirange: return put_multirange(out, encoding.type, DatumGetMultirangeTypeP(value.value));
  }
}

NullableDatum get_value(Reader& in, Oid type) {
  if (in.get<bool>()) return {0, true};
  check_stack_depth();
  return {get_datum(in, encoding_of(type)), false};
}

}  // namespace colocate::remote
