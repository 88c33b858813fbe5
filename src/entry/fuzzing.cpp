// Lets a test hand the readers of other nodes' data any bytes. Only a build with INJECTION_POINTS=1 has these
// functions, and the test declares them itself.
#ifdef COLOCATE_INJECTION_POINTS

#include "colocate/pg/boundary.hpp"
#include "colocate/pg/memory.hpp"
#include "colocate/remote/portable_tree.hpp"
#include "colocate/remote/rows.hpp"
#include "colocate/remote/spool.hpp"

namespace colocate::entry {
namespace {

TupleTableSlot* slot_for(Oid row_type) {
  return MakeSingleTupleTableSlot(lookup_rowtype_tupdesc_copy(row_type, -1), &TTSOpsVirtual);
}

}  // namespace

// (kind text, sample anyelement) returns bytea. The sample of a tree is the text of a query.
COLOCATE_FUNCTION(encode) {
  const std::string_view kind = TextDatumGetCString(PG_GETARG_DATUM(0));
  const Oid type = get_fn_expr_argtype(fcinfo->flinfo, 1);
  remote::Writer out;
  if (kind == "tree") {
    const char* query = TextDatumGetCString(PG_GETARG_DATUM(1));
    auto* parsed = static_cast<RawStmt*>(linitial(pg_parse_query(query)));
    remote::put_tree(out, pg_analyze_and_rewrite_fixedparams(parsed, query, nullptr, 0, nullptr));
  } else if (kind == "row") {
    TupleTableSlot* row = slot_for(type);
    ExecStoreHeapTupleDatum(PointerGetDatum(PG_GETARG_HEAPTUPLEHEADER(1)), row);
    remote::RowCodec(row->tts_tupleDescriptor).put(out, row);
  } else {
    remote::put_value(out, type, {PG_GETARG_DATUM(1), false});
  }
  return PointerGetDatum(cstring_to_text_with_len(out.view().data(), static_cast<int>(out.size())));
}

// (kind text, sample anyelement, message bytea) returns int: how many bytes were left unread.
COLOCATE_FUNCTION(decode) {
  const std::string_view kind = TextDatumGetCString(PG_GETARG_DATUM(0));
  const Oid type = get_fn_expr_argtype(fcinfo->flinfo, 1);
  const bytea* message = PG_GETARG_BYTEA_P(2);
  // AddressSanitizer sees the end of a frame, and not that of a chunk of a memory context.
  auto* frames = pg::make_owned<remote::Spool>();
  frames->push(remote::Frame::holding({VARDATA(message), VARSIZE(message) - VARHDRSZ}));
  remote::Reader in(frames->pop().value_or(""));
  if (kind == "tree") {
    remote::get_tree(in);
  } else if (kind == "row") {
    TupleTableSlot* row = slot_for(type);
    remote::RowCodec(row->tts_tupleDescriptor).get(in, row);
  } else {
    remote::get_value(in, type);
  }
  PG_RETURN_INT32(in.rest().size());
}

}  // namespace colocate::entry

#endif
