#include "colocate/remote/rows.hpp"

#include "colocate/pg/memory.hpp"

namespace colocate::remote {
namespace {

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

bool is_external(TupleDesc columns, int column, Datum value) {
  return TupleDescAttr(columns, column)->attlen == -1 && VARATT_IS_EXTERNAL(DatumGetPointer(value));
}

}  // namespace

RowCodec::RowCodec(TupleDesc columns) : columns_(columns), wire_(columns) {
  for (int i = 0; i < columns->natts; ++i) {
    const auto* column = TupleDescAttr(columns, i);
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
  const int count = columns_->natts;
  bool ready = wire_ == columns_;
  for (int i = 0; i < count && ready; ++i) ready = nulls[i] || !is_external(columns_, i, values[i]);
  if (ready) return values;

  return pg::in_context(fresh_row_memory(), [&] {
    auto* prepared = static_cast<Datum*>(palloc(count * sizeof(Datum)));
    for (int i = 0; i < count; ++i) {
      prepared[i] = values[i];
      if (nulls[i]) continue;
      if (is_encoded(i)) {
        prepared[i] = encode(TupleDescAttr(columns_, i)->atttypid, values[i]);
      } else if (is_external(columns_, i, values[i])) {
        prepared[i] = PointerGetDatum(detoast_external_attr(reinterpret_cast<varlena*>(values[i])));
      }
    }
    return prepared;
  });
}

void RowCodec::put(Writer& chunk, TupleTableSlot* row) {
  slot_getallattrs(row);
  put(chunk, row->tts_values, row->tts_isnull);
}

void RowCodec::put(Writer& chunk, const Datum* values, const bool* nulls) {
  // PostgreSQL 15 declares these arguments without const.
  auto* fields = const_cast<Datum*>(prepare(values, nulls));
  auto* flags = const_cast<bool*>(nulls);
  const int count = wire_->natts;
  const bool has_null = std::find(nulls, nulls + count, true) != nulls + count;
  const size_t header_size = MAXALIGN(SizeofMinimalTupleHeader + (has_null ? BITMAPLEN(count) : 0));
  const size_t data_size = heap_compute_data_size(wire_, fields, flags);

  const size_t padded = MAXALIGN(header_size + data_size);
  char* start = static_cast<char*>(memset(chunk.extend(padded), 0, padded));
  auto* tuple = reinterpret_cast<MinimalTuple>(start);
  tuple->t_len = header_size + data_size;
  tuple->t_infomask2 = count;
  tuple->t_hoff = header_size + MINIMAL_TUPLE_OFFSET;
  heap_fill_tuple(wire_, fields, flags, start + header_size, data_size, &tuple->t_infomask,
                  has_null ? tuple->t_bits : nullptr);
}

void RowCodec::get(Reader& chunk, TupleTableSlot* row) {
  char* start = const_cast<char*>(take(chunk).data());
  if (wire_ == columns_ && TTS_IS_MINIMALTUPLE(row)) {
    ExecStoreMinimalTuple(reinterpret_cast<MinimalTuple>(start), row, false);
    return;
  }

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
