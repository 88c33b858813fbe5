#include "colocate/remote/rows.hpp"

#include "colocate/pg/memory.hpp"

namespace colocate::remote {
namespace {

constexpr size_t kNotFlat = SIZE_MAX;

Datum encode(Oid type, Datum value) {
  Writer out;
  out.extend(VARHDRSZ);
  put_value(out, type, {value, false});
  char* encoded = const_cast<char*>(out.view().data());
  SET_VARSIZE(encoded, out.size());
  return PointerGetDatum(encoded);
}

Datum decode(Oid type, Datum encoded) {
  const char* bytes = DatumGetPointer(encoded);
  Reader in({VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes)});
  return get_value(in, type).value;
}

// A row that is already a tuple with all the columns and nothing outside it; otherwise null.
HeapTupleHeader whole_tuple_in(TupleTableSlot* row, int columns, uint32* length) {
  HeapTuple tuple = nullptr;
  if (TTS_IS_BUFFERTUPLE(row) || TTS_IS_HEAPTUPLE(row)) {
    tuple = reinterpret_cast<HeapTupleTableSlot*>(row)->tuple;
  } else if (TTS_IS_MINIMALTUPLE(row) && reinterpret_cast<MinimalTupleTableSlot*>(row)->mintuple != nullptr) {
    tuple = reinterpret_cast<MinimalTupleTableSlot*>(row)->tuple;
  }
  if (tuple == nullptr || HeapTupleHasExternal(tuple) || HeapTupleHeaderGetNatts(tuple->t_data) != columns) {
    return nullptr;
  }
  *length = tuple->t_len;
  return tuple->t_data;
}

// Adds zeroed room for a tuple of `length` bytes.
MinimalTuple add_tuple(Writer& chunk, size_t length) {
  auto* tuple = static_cast<MinimalTuple>(memset(chunk.extend(MAXALIGN(length)), 0, MAXALIGN(length)));
  tuple->t_len = length;
  return tuple;
}

// A row whose values are decoded here is checked first. Any other is only copied, and trusted like a page.
void check_layout(const MinimalTupleData& tuple, TupleDesc columns) {
  const int count = tuple.t_infomask2 & HEAP_NATTS_MASK;
  const bool has_null = (tuple.t_infomask & HEAP_HASNULL) != 0;
  size_t at = MAXALIGN(SizeofMinimalTupleHeader + (has_null ? BITMAPLEN(count) : 0));
  if (count != columns->natts || tuple.t_hoff != at + MINIMAL_TUPLE_OFFSET || at > tuple.t_len)
    Reader::malformed();
  const std::string_view bytes(reinterpret_cast<const char*>(&tuple), tuple.t_len);
  for (int i = 0; i < count; ++i) {
    if (has_null && att_isnull(i, tuple.t_bits)) continue;
    const auto* column = TupleDescAttr(columns, i);
    if (at >= bytes.size()) Reader::malformed();
    at = att_align_pointer(at, column->attalign, column->attlen, bytes.data() + at);
    const std::string_view rest = bytes.substr(std::min(at, bytes.size()));
    size_t length = column->attlen == -2 ? std::min(rest.find('\0'), rest.size()) + 1 : column->attlen;
    if (column->attlen == -1) {
      const bool is_short = !rest.empty() && VARATT_IS_1B(rest.data());
      if (is_short ? VARATT_IS_EXTERNAL(rest.data()) : rest.size() < VARHDRSZ || at != INTALIGN(at))
        Reader::malformed();
      length = VARSIZE_ANY(rest.data());
      if (!is_short && length < VARHDRSZ) Reader::malformed();
    }
    if (length > rest.size()) Reader::malformed();
    at += length;
  }
}

}  // namespace

RowCodec::RowCodec(TupleDesc columns) : columns_(columns), wire_(columns) {
  for (int i = 0; i < columns->natts; ++i) {
    const auto* column = TupleDescAttr(columns, i);
    if (column->attisdropped && live_nulls_ == nullptr)
      live_nulls_ = static_cast<bool*>(palloc(columns->natts));
    if (column->attisdropped || travels_as_is(column->atttypid)) continue;
    if (wire_ == columns) wire_ = CreateTupleDescCopy(columns);
    TupleDescInitEntry(wire_, static_cast<AttrNumber>(i + 1), nullptr, BYTEAOID, -1, 0);
  }
}

bool RowCodec::is_encoded(int column) const {
  return wire_ != columns_ &&
         TupleDescAttr(wire_, column)->atttypid != TupleDescAttr(columns_, column)->atttypid;
}

MemoryContext RowCodec::fresh_row_memory() {
  if (row_memory_ == nullptr) row_memory_ = pg::new_context(owner_, "colocate row");
  MemoryContextReset(row_memory_);
  return row_memory_;
}

// The values as they go into the tuple: encoded by name, and with no pointers out of it.
const Datum* RowCodec::prepare(const Datum* values, const bool* nulls) {
  return pg::in_context(fresh_row_memory(), [&] {
    auto* prepared = static_cast<Datum*>(palloc(columns_->natts * sizeof(Datum)));
    for (int i = 0; i < columns_->natts; ++i) {
      prepared[i] = values[i];
      if (nulls[i]) continue;
      if (is_encoded(i)) {
        prepared[i] = encode(TupleDescAttr(columns_, i)->atttypid, values[i]);
      } else if (layout_[i].length == -1 && VARATT_IS_EXTERNAL(DatumGetPointer(values[i]))) {
        prepared[i] = PointerGetDatum(detoast_external_attr(reinterpret_cast<varlena*>(values[i])));
      }
    }
    return prepared;
  });
}

void RowCodec::describe_layout() {
  auto* layout = static_cast<Field*>(MemoryContextAlloc(owner_, wire_->natts * sizeof(Field)));
  for (int i = 0; i < wire_->natts; ++i) {
    const auto* column = TupleDescAttr(wire_, i);
    layout[i] = {.length = column->attlen,
                 .slack = static_cast<uint8>(att_align_nominal(1, column->attalign) - 1),
                 .by_value = column->attbyval,
                 .may_shorten = column->attstorage != TYPSTORAGE_PLAIN};
  }
  layout_ = layout;
}

// Gives the size of the values as a tuple's data, or kNotFlat. With kStore it also writes them to `data`.
template <bool kStore>
size_t RowCodec::lay_out(const Datum* values, const bool* nulls, char* data) const {
  size_t size = 0;
  for (int i = 0, count = wire_->natts; i < count; ++i) {
    if (nulls[i]) continue;
    const Field field = layout_[i];
    const size_t aligned = (size + field.slack) & ~size_t{field.slack};
    if (field.by_value) {
      if constexpr (kStore) store_att_byval(data + aligned, values[i], field.length);
      size = aligned + field.length;
      continue;
    }
    const char* value = DatumGetPointer(values[i]);
    size_t length = field.length;
    if (field.length != -1) {
      if (field.length < 0) length = strlen(value) + 1;
      size = aligned;
    } else if (VARATT_IS_EXTERNAL(value)) {
      return kNotFlat;
    } else if (VARATT_IS_SHORT(value)) {
      length = VARSIZE_SHORT(value);
    } else if (field.may_shorten && VARATT_CAN_MAKE_SHORT(value)) {
      if constexpr (kStore) SET_VARSIZE_SHORT(data + size, VARATT_CONVERTED_SHORT_SIZE(value));
      length = VARSIZE(value) - VARHDRSZ;
      value += VARHDRSZ;
      size += VARHDRSZ_SHORT;
    } else {
      length = VARSIZE(value);
      size = aligned;
    }
    if constexpr (kStore) memcpy(data + size, value, length);
    size += length;
  }
  return size;
}

void RowCodec::put(Writer& chunk, TupleTableSlot* row) {
  uint32 length = 0;
  if (HeapTupleHeader whole =
          wire_ == columns_ && !live_nulls_ ? whole_tuple_in(row, wire_->natts, &length) : nullptr) {
    constexpr size_t kStart = MINIMAL_TUPLE_OFFSET + MINIMAL_TUPLE_DATA_OFFSET;
    MinimalTuple tuple = add_tuple(chunk, length - MINIMAL_TUPLE_OFFSET);
    memcpy(reinterpret_cast<char*>(tuple) + MINIMAL_TUPLE_DATA_OFFSET,
           reinterpret_cast<char*>(whole) + kStart, length - kStart);
    return;
  }
  slot_getallattrs(row);
  put(chunk, row->tts_values, row->tts_isnull);
}

void RowCodec::put(Writer& chunk, const Datum* values, const bool* nulls) {
  if (layout_ == nullptr) describe_layout();
  if (live_nulls_ != nullptr) {
    // Old tuples still hold a dropped column's bytes, and the receiver may remember another type for it.
    for (int i = 0; i < wire_->natts; ++i) live_nulls_[i] = nulls[i] || TupleDescAttr(wire_, i)->attisdropped;
    nulls = live_nulls_;
  }
  size_t data_size = wire_ == columns_ ? lay_out<false>(values, nulls, nullptr) : kNotFlat;
  if (data_size == kNotFlat) {
    values = prepare(values, nulls);
    data_size = lay_out<false>(values, nulls, nullptr);
  }
  const int count = wire_->natts;
  const bool has_null = memchr(nulls, true, count) != nullptr;
  const size_t header_size = MAXALIGN(SizeofMinimalTupleHeader + (has_null ? BITMAPLEN(count) : 0));
  MinimalTuple tuple = add_tuple(chunk, header_size + data_size);
  tuple->t_infomask2 = count;
  tuple->t_infomask = HEAP_HASVARWIDTH | (has_null ? HEAP_HASNULL : 0);
  tuple->t_hoff = header_size + MINIMAL_TUPLE_OFFSET;
  for (int i = 0; has_null && i < count; ++i)
    tuple->t_bits[i / BITS_PER_BYTE] |= (nulls[i] ? 0 : 1) << (i % BITS_PER_BYTE);
  lay_out<true>(values, nulls, reinterpret_cast<char*>(tuple) + header_size);
}

void RowCodec::get(Reader& chunk, TupleTableSlot* row) {
  char* start = const_cast<char*>(take(chunk).data());
  if (wire_ == columns_ && TTS_IS_MINIMALTUPLE(row)) {
    ExecStoreMinimalTuple(reinterpret_cast<MinimalTuple>(start), row, false);
    return;
  }

  if (wire_ != columns_) check_layout(*reinterpret_cast<MinimalTuple>(start), wire_);
  ExecClearTuple(row);
  HeapTupleData tuple{
      .t_len = static_cast<uint32>(reinterpret_cast<MinimalTuple>(start)->t_len + MINIMAL_TUPLE_OFFSET),
      .t_data = reinterpret_cast<HeapTupleHeader>(start - MINIMAL_TUPLE_OFFSET)};
  heap_deform_tuple(&tuple, wire_, row->tts_values, row->tts_isnull);
  if (wire_ != columns_) {
    pg::in_context(fresh_row_memory(), [&] {
      for (int i = 0; i < wire_->natts; ++i) {
        if (row->tts_isnull[i] || !is_encoded(i)) continue;
        row->tts_values[i] = decode(TupleDescAttr(columns_, i)->atttypid, row->tts_values[i]);
      }
    });
  }
  ExecStoreVirtualTuple(row);
}

}  // namespace colocate::remote
