#include "colocate/relocate/tally.hpp"

#include "colocate/remote/rows.hpp"

namespace colocate::relocate {
namespace {

// The finalizer of SplitMix64.
uint64 mix(uint64 bits) {
  bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31U);
}

uint64 hash_of(const char* bytes, size_t size) {
  return hash_bytes_extended(reinterpret_cast<const unsigned char*>(bytes), static_cast<int>(size), 0);
}

}  // namespace

RowHasher::RowHasher(TupleDesc columns) {
  for (int i = 0; i < columns->natts; ++i) {
    const auto* column = TupleDescAttr(columns, i);
    if (column->attisdropped) continue;
    FmgrInfo* output = nullptr;
    if (!remote::travels_as_is(column->atttypid)) {
      Oid function;
      bool is_varlena;
      getTypeOutputInfo(column->atttypid, &function, &is_varlena);
      output = pg::make<FmgrInfo>();
      fmgr_info(function, output);
    }
    columns_.push_back({i, column->attlen, column->attbyval, output});
  }
}

uint64 RowHasher::hash_value(const Column& column, Datum value) {
  if (column.output) {
    const char* text = OutputFunctionCall(column.output, value);
    return hash_of(text, strlen(text));
  }
  if (column.by_value) return value;
  if (column.length > 0) return hash_of(DatumGetPointer(value), column.length);
  const varlena* bytes = PG_DETOAST_DATUM_PACKED(value);
  return hash_of(VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes));
}

uint64 RowHasher::hash(TupleTableSlot* row) {
  slot_getallattrs(row);
  uint64 hash = 0;
  for (const Column& column : columns_) {
    if (row->tts_isnull[column.index]) continue;
    hash = mix(mix(hash + column.index + 1) ^ hash_value(column, row->tts_values[column.index]));
  }
  return hash;
}

void check_tallies(Oid relid, const Tally& left, const Tally& arrived) {
  if (left == arrived) return;
  ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
          errmsg("the copied rows of \"%s\" differ from their source", get_rel_name(relid)),
          errdetail("The source has %lld rows with checksum %llx, and the copy has %lld with checksum %llx. "
                    "No source row has been deleted.",
                    static_cast<long long>(left.rows), static_cast<unsigned long long>(left.checksum),
                    static_cast<long long>(arrived.rows), static_cast<unsigned long long>(arrived.checksum)),
          errhint("Run colocate.verify()."));
}

}  // namespace colocate::relocate
