#include "colocate/executor/input_rows.hpp"

#include "colocate/executor/exchange_files.hpp"
#include "colocate/pg/boundary.hpp"
#include "colocate/pg/executing.hpp"

namespace colocate::pg {
COLOCATE_NODE(NamedTuplestoreScan);
}

namespace colocate::executor {
namespace {

InputRows* planning = nullptr;

Tuplestorestate* to_tuplestore(const RowBlocks& blocks, TupleDesc columns) {
  Tuplestorestate* store = tuplestore_begin_heap(false, false, work_mem);
  TupleTableSlot* row = MakeSingleTupleTableSlot(columns, &TTSOpsMinimalTuple);
  remote::RowCodec codec(columns);
  remote::Writer buffer;
  for (size_t i = 0; i < blocks.count(); ++i) {
    CHECK_FOR_INTERRUPTS();
    for (remote::Reader rows(blocks.read(i, buffer)); !rows.empty();) {
      codec.get(rows, row);
      tuplestore_puttupleslot(store, row);
    }
  }
  return store;
}

}  // namespace

InputRows::InputRows(remote::Reader& request, const CachedFragment& fragment)
    : stores_(request.get<uint32>()) {
  for (Store*& store : stores_) {
    if (const auto input = fragment.describe_input(request.get_text())) {
      store = pg::make<Store>(EphemeralNamedRelationData{*input});
    }
  }
}

void InputRows::add(std::string_view frames) {
  for (remote::Reader in(frames); !in.empty();) {
    const Frame frame = get_frame(in);
    Store* store = stores_.at(frame.subject);
    if (store == nullptr) continue;
    if (frame.kind == FrameKind::file) {
      tickets_.push_back(pg::copy_bytes(frame.bytes));
      continue;
    }
    store->blocks.append(frame.bytes);
    for (remote::Reader rows(frame.bytes); !rows.empty(); ++store->rows) remote::RowCodec::take(rows);
  }
}

QueryEnvironment* InputRows::complete(bool estimated) {
  if (stores_.empty()) return nullptr;
  pull_files(tickets_, [this](std::string_view frames) { add(frames); });
  QueryEnvironment* environment = create_queryEnv();
  for (Store* store : stores_) {
    if (store == nullptr) continue;
    if (!estimated) store->relation.md.enrtuples = static_cast<double>(store->rows);
    register_ENR(environment, &store->relation);
  }
  return environment;
}

PlannedStmt* InputRows::plan(CachedFragment& fragment, ParamListInfo parameters,
                             QueryEnvironment* environment) {
  if (stores_.empty()) return fragment.plan(parameters, environment);
  PlannedStmt* plan = nullptr;
  InputRows* outer = std::exchange(planning, this);
  pg::with_cleanup([&] { plan = fragment.plan(parameters, environment); }, [&] { planning = outer; });
  return plan;
}

InputStatistics* InputRows::statistics_of(const char* name) {
  for (Store* store : planning->stores_) {
    if (store == nullptr || store->rows == 0 || strcmp(store->relation.md.name, name) != 0) continue;
    if (store->statistics == nullptr) {
      store->statistics = pg::in_context(planning->stores_.get_allocator().context, [&] {
        return pg::make<InputStatistics>(store->blocks, store->rows, store->relation.md.tupdesc);
      });
    }
    return store->statistics;
  }
  return nullptr;
}

void InputRows::prepare_for(const PlannedStmt* plan) {
  if (stores_.empty()) return;
  pg::for_each_plan<NamedTuplestoreScan>(plan, [&](const NamedTuplestoreScan* scan) {
    for (Store* store : stores_) {
      if (!store || store->relation.reldata || strcmp(store->relation.md.name, scan->enrname) != 0) continue;
      store->relation.reldata = to_tuplestore(store->blocks, store->relation.md.tupdesc);
    }
  });
}

void InputRows::close() {
  for (Store* store : stores_) {
    if (store == nullptr) continue;
    store->blocks.close();
    if (store->relation.reldata) tuplestore_end(static_cast<Tuplestorestate*>(store->relation.reldata));
  }
  stores_.clear();
}

const RowBlocks& InputRows::rows_of(QueryEnvironment* environment, const char* name) {
  return reinterpret_cast<Store*>(get_ENR(environment, name))->blocks;
}

}  // namespace colocate::executor
