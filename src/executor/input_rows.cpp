#include "colocate/executor/input_rows.hpp"

#include "colocate/executor/exchange_files.hpp"

namespace colocate::executor {
namespace {

std::string_view copy_of(std::string_view bytes) {
  auto* copy = static_cast<char*>(palloc(bytes.size()));
  return {copy, bytes.copy(copy, bytes.size())};
}

}  // namespace

InputRows::InputRows(remote::Reader& request, const CachedFragment& fragment)
    : stores_(request.get<uint32>()) {
  for (Store*& store : stores_) {
    EphemeralNamedRelation relation = fragment.describe_input(request.get_text());
    if (relation == nullptr) continue;
    TupleDesc columns = relation->md.tupdesc;
    Tuplestorestate* rows = tuplestore_begin_heap(false, false, work_mem);
    relation->reldata = rows;
    store = pg::make<Store>(relation, remote::RowCodec(columns),
                            MakeSingleTupleTableSlot(columns, &TTSOpsMinimalTuple), rows);
  }
}

void InputRows::add(std::string_view frames) {
  const bool aligned = reinterpret_cast<uintptr_t>(frames.data()) % MAXIMUM_ALIGNOF == 0;
  if (frames.empty()) return;
  if (!aligned) frames = copy_of(frames);
  for (remote::Reader in(frames); !in.empty();) {
    const Frame frame = get_frame(in);
    Store* store = stores_.at(frame.subject);
    if (store == nullptr) continue;
    if (frame.kind == FrameKind::file) {
      tickets_.push_back(copy_of(frame.bytes));
      continue;
    }
    for (remote::Reader rows(frame.bytes); !rows.empty();) {
      store->codec.get(rows, store->row);
      tuplestore_puttupleslot(store->rows, store->row);
    }
    ExecClearTuple(store->row);
  }
  if (!aligned) pfree(const_cast<char*>(frames.data()));
}

QueryEnvironment* InputRows::complete(bool estimated) {
  if (stores_.empty()) return nullptr;
  pull_files(tickets_, [this](std::string_view frames) { add(frames); });
  QueryEnvironment* environment = create_queryEnv();
  for (Store* store : stores_) {
    if (store == nullptr) continue;
    if (!estimated) store->relation->md.enrtuples = static_cast<double>(tuplestore_tuple_count(store->rows));
    register_ENR(environment, store->relation);
  }
  return environment;
}

void InputRows::close() {
  for (Store* store : stores_) {
    if (store != nullptr) tuplestore_end(store->rows);
  }
  stores_.clear();
}

}  // namespace colocate::executor
