#include "colocate/executor/change_batch.hpp"

#include "colocate/executor/moving_tables.hpp"
#include "colocate/pg/writing.hpp"
#include "colocate/remote/portable_tree.hpp"

namespace colocate::executor {
namespace {

constexpr size_t kBatchBytes = size_t{256} * 1024;

struct Kind {
  bool has_old_row;
  bool has_new_row;
};

}  // namespace

void ChangeBatch::add(const RowChange& change) {
  if (RelationGetRelid(change.table) != table_) {
    end_run();
    table_ = RelationGetRelid(change.table);
    MemoryContextReset(codec_context_);
    codec_ = pg::in_context(codec_context_, [&] {
      return pg::make<remote::RowCodec>(CreateTupleDescCopyConstr(RelationGetDescr(change.table)));
    });
  }
  kinds_.put(Kind{change.old_row != nullptr, change.new_row != nullptr});
  if (change.old_row) codec_->put(rows_, change.old_row);
  if (change.new_row) codec_->put(rows_, change.new_row);
}

bool ChangeBatch::full() const { return message_.size() + rows_.size() >= kBatchBytes; }

std::string_view ChangeBatch::message() {
  end_run();
  return message_.view();
}

void ChangeBatch::clear() {
  message_.clear();
  kinds_.clear();
  rows_.clear();
}

void ChangeBatch::end_run() {
  if (kinds_.size() == 0) return;
  remote::put_object(message_, RelationRelationId, table_);
  message_.put_bytes(kinds_.view());
  message_.put_bytes(rows_.view());
  kinds_.clear();
  rows_.clear();
}

ChangeReader::Table* ChangeReader::open(Oid relid) {
  Table*& table = tables_[relid];
  if (table) return table;
  table = pg::in_context(state_->es_query_cxt, [&] {
    Relation relation = table_open(relid, RowExclusiveLock);
    hold_placement(relid);
    auto* target = pg::make<ResultRelInfo>();
    InitResultRelInfo(target, relation, 0, nullptr, 0);
    ExecOpenIndices(target, false);
    state_->es_opened_result_relations = lappend(state_->es_opened_result_relations, target);
    TupleDesc columns = RelationGetDescr(relation);
    return pg::make<Table>(target, remote::RowCodec(columns),
                           ExecInitExtraTupleSlot(state_, columns, &TTSOpsMinimalTuple),
                           table_slot_create(relation, &state_->es_tupleTable),
                           table_slot_create(relation, &state_->es_tupleTable));
  });
  return table;
}

ChangeReader::Run ChangeReader::start_run(remote::Reader& runs) {
  Table* table = open(remote::get_object(runs, RelationRelationId));
  const remote::Reader kinds(runs.get_bytes());
  aligned_rows_.clear();
  aligned_rows_.append(runs.get_bytes());
  return {table, kinds, remote::Reader(aligned_rows_.view())};
}

std::optional<RowChange> ChangeReader::next_change(Run& run) {
  if (run.kinds.empty()) return std::nullopt;
  CHECK_FOR_INTERRUPTS();
  ResetPerTupleExprContext(state_);
  Table& table = *run.table;
  const auto read_row = [&](TupleTableSlot* row) {
    table.codec.get(run.rows, table.received);
    return ExecCopySlot(row, table.received);
  };
  const auto kind = run.kinds.get<Kind>();
  RowChange change{table.target->ri_RelationDesc, nullptr, nullptr};
  if (kind.has_old_row) change.old_row = read_row(table.old_row);
  if (kind.has_new_row) change.new_row = read_row(table.new_row);
  return change;
}

void ChangeReader::close() {
  pg::Vector<Relation> relations;
  for (const auto& [relid, table] : tables_) relations.push_back(table->target->ri_RelationDesc);
  pg::release(state_);
  for (Relation relation : relations) table_close(relation, NoLock);
}

}  // namespace colocate::executor
