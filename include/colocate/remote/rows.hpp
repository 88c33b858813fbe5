// Values and rows between nodes. Most types travel as their stored bytes. Those that hold OIDs (enums,
// composites, reg* types, and arrays or ranges of them) travel by name.
#pragma once

#include "colocate/remote/message.hpp"

namespace colocate::remote {

// Whether a value of this type has the same bytes on every node.
bool travels_as_is(Oid type);

void put_value(Writer& out, Oid type, NullableDatum value);
NullableDatum get_value(Reader& in, Oid type);  // allocates in the current context

// Encodes and decodes rows of one shape, as minimal tuples. Lives in the memory context that is current when
// it is made, which `columns` must outlive.
class RowCodec {
 public:
  explicit RowCodec(TupleDesc columns);

  // Appends a row to a chunk whose size is MAXALIGNed, as it is again afterwards.
  void put(Writer& chunk, TupleTableSlot* row);
  void put(Writer& chunk, const Datum* values, const bool* nulls);

  // Reads the next row of a MAXALIGNed chunk into a minimal-tuple or virtual slot. The row is valid while the
  // chunk is, and until the next call.
  void get(Reader& chunk, TupleTableSlot* row);

  // Splits off the next row's bytes, without decoding it.
  static std::string_view take(Reader& chunk) {
    const auto length = Reader(chunk).get<uint32>();
    if (length < SizeofMinimalTupleHeader) Reader::malformed();
    return chunk.take(MAXALIGN(size_t{length}));
  }

 private:
  // How a column is stored in a tuple.
  struct Field {
    int16 length;
    uint8 slack;  // its alignment, less one
    bool by_value;
    bool may_shorten;
  };

  void describe_layout();
  template <bool kStore>
  size_t lay_out(const Datum* values, const bool* nulls, char* data) const;
  bool is_encoded(int column) const;
  MemoryContext fresh_row_memory();
  const Datum* prepare(const Datum* values, const bool* nulls);

  TupleDesc columns_;
  TupleDesc wire_;                 // bytea where a column travels by name; `columns_` itself if none does
  const Field* layout_ = nullptr;  // of `wire_`, once a row has been put
  bool* live_nulls_ = nullptr;     // set if a column is dropped
  MemoryContext owner_ = CurrentMemoryContext;
  MemoryContext row_memory_ = nullptr;
};

}  // namespace colocate::remote
