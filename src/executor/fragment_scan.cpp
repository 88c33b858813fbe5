#include "colocate/executor/fragment_scan.hpp"

#include "colocate/executor/fragment_rows.hpp"
#include "colocate/executor/reference_writes.hpp"
#include "colocate/executor/statement_triggers.hpp"
#include "colocate/pg/custom_scan.hpp"

namespace colocate::executor {
namespace {

const Scan& scan_in(const CustomScan* plan) { return *pg::nth<Scan>(plan->custom_private, 0); }

class FragmentScan {
 public:
  static constexpr char kName[] = "Fragment";

  FragmentScan(CustomScanState* node, int eflags)
      : node_(node),
        executor_(node->ss.ps.state),
        scan_(scan_in(plan())),
        fragment_(*scan_.fragment),
        arguments_(plan()->custom_exprs, &node->ss.ps),
        keeps_rows_(fragment_.writes || ((eflags & EXEC_FLAG_REWIND) != 0 && !fragment_.is_volatile)) {
    if ((eflags & EXEC_FLAG_EXPLAIN_ONLY) != 0 || executor_->es_epq_active != nullptr) return;
    if (fragment_.writes && !scan_.per_row)
      executor_->es_auxmodifytables = lcons(node, executor_->es_auxmodifytables);
    if (executor_->es_instrument != 0)
      report_ = FragmentReport::for_analysis(fragment_, executor_->es_instrument);
  }

  TupleTableSlot* next() {
    if (!opened_) open();
    if (kept_ != nullptr && !tuplestore_ateof(kept_) &&
        tuplestore_gettupleslot(kept_, true, false, kept_row_)) {
      if (sets_tag()) ++executor_->es_processed;
      return pg::show_in(node_->ss.ss_ScanTupleSlot, kept_row_);
    }
    return fetch();
  }

  // With the same arguments, the rows that were kept serve again.
  void rescan() {
    if (!opened_) return;
    const bool same_rows =
        (fragment_.writes || !fragment_.is_volatile) && !arguments_.depend_on(node_->ss.ps.chgParam);
    if (!same_rows || !keeps_rows_) {
      end();
      if (memory_ != nullptr) MemoryContextReset(memory_);
      keeps_rows_ = same_rows || fragment_.writes;
    } else if (kept_ != nullptr) {
      tuplestore_rescan(kept_);
    }
  }

  void end() {
    close();
    if (kept_ != nullptr) tuplestore_end(std::exchange(kept_, nullptr));
    opened_ = false;
  }

  void explain(List* /*ancestors*/, ExplainState* out) {
    // A node reports on its plan at the end of its rows.
    while (report_ != nullptr && fetch() != nullptr) {
    }
    if (report_ == nullptr || report_->nodes.empty() || report_->request.format != out->format) {
      report_ = FragmentReport::for_plan(fragment_, plan()->custom_exprs, arguments_.preview(fragment_),
                                         executor_, out);
    }
    explain_scan(scan_, *report_, out);
  }

 private:
  const CustomScan* plan() const { return reinterpret_cast<CustomScan*>(node_->ss.ps.plan); }

  bool sets_tag() const { return scan_.sets_tag && fragment_.query->commandType != CMD_SELECT; }

  // A scan that runs once needs no context of its own.
  MemoryContext run_memory() {
    if (scan_.alone) return executor_->es_query_cxt;
    if (memory_ == nullptr) memory_ = pg::new_context(executor_->es_query_cxt, "colocate fragment scan");
    return memory_;
  }

  void open() {
    opened_ = true;
    RunningStatement& statement = *RunningStatement::of(executor_);
    if (fragment_.writes) statement.triggers_for(fragment_).fire_before(fragment_.query);
    const Arguments arguments = arguments_.evaluate(fragment_);
    if (fragment_.writes) send_reference_changes();
    pg::in_context(run_memory(), [&] {
      dispatch_ = pg::make<Dispatch>(statement, fragment_, arguments, report_);
      dispatch_->start(scan_.alone);
      rows_ = pg::make<FragmentRows>(*dispatch_, scan_.order, node_->ss.ss_ScanTupleSlot);
    });
    if (!fragment_.writes) return;

    while (fetch() != nullptr) CHECK_FOR_INTERRUPTS();
    if (kept_ != nullptr) tuplestore_rescan(kept_);
    // RETURNING rows count as they are read, since SPI may ask for only some.
    if (sets_tag() && kept_ == nullptr) executor_->es_processed += dispatch_->processed();
  }

  // The next row from the nodes.
  TupleTableSlot* fetch() {
    TupleTableSlot* row = rows_ ? rows_->next() : nullptr;
    if (row == nullptr) {
      close();
    } else if (keeps_rows_) {
      keep(row);
    }
    return row;
  }

  // The store's read position stays at its end, past the new row.
  void keep(TupleTableSlot* row) {
    if (kept_ == nullptr) {
      pg::in_context(run_memory(), [&] {
        kept_ = tuplestore_begin_heap(false, false, work_mem);
        kept_row_ = MakeSingleTupleTableSlot(row->tts_tupleDescriptor, &TTSOpsMinimalTuple);
      });
      tuplestore_advance(kept_, true);
    }
    tuplestore_puttupleslot(kept_, row);
  }

  void close() {
    if (std::exchange(rows_, nullptr) != nullptr) dispatch_->close();
  }

  CustomScanState* node_;
  EState* executor_;
  const Scan& scan_;
  const Fragment& fragment_;
  ArgumentEvaluator arguments_;
  FragmentReport* report_ = nullptr;

  bool opened_ = false;
  MemoryContext memory_ = nullptr;
  Dispatch* dispatch_ = nullptr;
  FragmentRows* rows_ = nullptr;  // null once they have ended

  bool keeps_rows_;
  Tuplestorestate* kept_ = nullptr;
  TupleTableSlot* kept_row_ = nullptr;
};

using FragmentScanNode = pg::CustomScanOf<FragmentScan>;

}  // namespace

CustomScan* make_scan_node(Scan* scan) {
  CustomScan* node = FragmentScanNode::make_plan();
  node->custom_private = pg::list_of(scan);
  node->flags = CUSTOMPATH_SUPPORT_PROJECTION;
  return node;
}

const Scan* scan_of(const CustomScan* node) {
  return FragmentScanNode::made(node) ? &scan_in(node) : nullptr;
}

}  // namespace colocate::executor
