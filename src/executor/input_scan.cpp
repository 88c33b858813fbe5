#include "colocate/executor/input_scan.hpp"

#include "colocate/executor/input_rows.hpp"
#include "colocate/pg/custom_scan.hpp"
#include "colocate/pg/walk.hpp"

extern "C" {
#include "parser/parser.h"
#include "utils/tuplesort.h"
}

namespace colocate::executor {
namespace {

// A copy of the rows in the order of their hashes, with the first hash of each block.
class HashIndex {
 public:
  // `hash_of(row)` gives none for a row that can match nothing.
  template <class HashOf>
  HashIndex(const RowBlocks& rows, HashOf&& hash_of) {
    TupleDesc columns = CreateTemplateTupleDesc(2);
    TupleDescInitEntry(columns, 1, "hash", OIDOID, -1, 0);
    TupleDescInitEntry(columns, 2, "row", BYTEAOID, -1, 0);
    AttrNumber key = 1;
    Oid less = OpernameGetOprid(SystemFuncName(pstrdup("<")), OIDOID, OIDOID);
    Oid collation = InvalidOid;
    bool nulls_first = false;
    Tuplesortstate* sort = tuplesort_begin_heap(columns, 1, &key, &less, &collation, &nulls_first, work_mem,
                                                nullptr, TUPLESORT_NONE);
    TupleTableSlot* entry = MakeSingleTupleTableSlot(columns, &TTSOpsMinimalTuple);

    remote::Writer buffer;
    for (size_t i = 0; i < rows.count(); ++i) {
      for (remote::Reader block(rows.read(i, buffer)); !block.empty();) {
        const std::string_view row = remote::RowCodec::take(block);
        const std::optional<uint32> hash = hash_of(row);
        if (!hash) continue;
        text* bytes = cstring_to_text_with_len(row.data(), static_cast<int>(row.size()));
        ExecClearTuple(entry);
        entry->tts_values[0] = ObjectIdGetDatum(*hash);
        entry->tts_values[1] = PointerGetDatum(bytes);
        entry->tts_isnull[0] = entry->tts_isnull[1] = false;
        tuplesort_puttupleslot(sort, ExecStoreVirtualTuple(entry));
        pfree(bytes);
      }
    }
    tuplesort_performsort(sort);
    cut_into_blocks(sort, entry, block_bytes_for(rows.bytes()));
    tuplesort_end(sort);
  }

  // The blocks that may hold the hash.
  std::pair<size_t, size_t> find(uint32 hash) const {
    const auto [first, last] = std::equal_range(first_hashes_.begin(), first_hashes_.end(), hash);
    const auto begin = first == last && first != first_hashes_.begin() ? first - 1 : first;
    return {begin - first_hashes_.begin(), last - first_hashes_.begin()};
  }

  RowBlocks blocks;

 private:
  // A few rows, unless the list of blocks would then outgrow work_mem.
  static size_t block_bytes_for(uint64 total) {
    constexpr uint64 kBytesPerEntry = 32;
    return std::max<uint64>(128, total * kBytesPerEntry / (static_cast<uint64>(work_mem) * 1024));
  }

  // Rows of one hash start a block whenever they might not end in it.
  void cut_into_blocks(Tuplesortstate* sort, TupleTableSlot* entry, size_t block_bytes) {
    remote::Writer block;
    size_t run_start = 0;  // of the rows that have the latest hash
    uint32 latest = 0;
    uint32 first = 0;
    const auto emit = [&](std::string_view rows, uint32 hash) {
      if (rows.empty()) return;
      blocks.append(rows);
      first_hashes_.push_back(hash);
    };
    while (tuplesort_gettupleslot(sort, true, false, entry, nullptr)) {
      slot_getallattrs(entry);
      const uint32 hash = DatumGetObjectId(entry->tts_values[0]);
      if (hash != latest) run_start = block.size();
      if (block.size() >= (hash != latest ? block_bytes : kChunkBytes)) {
        emit(block.view().substr(0, run_start), first);
        emit(block.view().substr(run_start), latest);
        block.clear();
        run_start = 0;
      }
      if (block.size() == 0) first = hash;
      latest = hash;
      const char* row = DatumGetPointer(entry->tts_values[1]);
      block.append({VARDATA_ANY(row), VARSIZE_ANY_EXHDR(row)});
    }
    emit(block.view(), first);
  }

  pg::Vector<uint32> first_hashes_;
};

// custom_private is the input's name. custom_exprs is empty, or the condition `column = value`.
class InputScan {
 public:
  static constexpr char kName[] = "Input";

  InputScan(CustomScanState* node, int /*eflags*/)
      : node_(node),
        plan_(reinterpret_cast<CustomScan*>(node->ss.ps.plan)),
        row_(node->ss.ss_ScanTupleSlot),
        rows_(InputRows::rows_of(node->ss.ps.state->es_queryEnv, name())),
        codec_(row_->tts_tupleDescriptor),
        end_(rows_.count()) {
    if (plan_->custom_exprs == NIL) return;
    const auto* condition = pg::nth<OpExpr>(plan_->custom_exprs, 0);
    std::array<RegProcedure, 2> functions{};
    get_op_hash_functions(condition->opno, &functions[0], &functions[1]);
    for (const int side : {0, 1}) {
      operands_[side].expression = ExecInitExpr(pg::nth<Expr>(condition->args, side), &node->ss.ps);
      fmgr_info(functions[side], &operands_[side].hash);
      operands_[side].collation = condition->inputcollid;
    }
  }

  TupleTableSlot* next() {
    if (std::exchange(must_look_up_, false)) look_up();
    while (block_.empty()) {
      if (next_ == end_) return nullptr;
      block_ = remote::Reader((index_ ? index_->blocks : rows_).read(next_++, buffer_));
    }
    codec_.get(block_, row_);
    return row_;
  }

  // The first scan reads everything, so one that runs once never pays for an index.
  void rescan() {
    must_look_up_ = plan_->custom_exprs != NIL && (next_ > 0 || index_ != nullptr);
    block_ = remote::Reader();
    next_ = 0;
  }

  void end() {
    if (index_ != nullptr) index_->blocks.close();
  }

  void explain(List* /*ancestors*/, ExplainState* out) const {
    ExplainPropertyText("Input", name(), out);
    if (plan_->custom_exprs != NIL) ExplainPropertyBool("Hash Lookup", true, out);
  }

 private:
  struct Operand {
    ExprState* expression;
    FmgrInfo hash;
    Oid collation;
  };

  const char* name() const { return strVal(linitial(plan_->custom_private)); }

  std::optional<uint32> hash_of(Operand& operand) const {
    ExprContext* context = node_->ss.ps.ps_ExprContext;
    ResetExprContext(context);
    context->ecxt_scantuple = row_;
    return pg::in_context(context->ecxt_per_tuple_memory, [&]() -> std::optional<uint32> {
      bool null = false;
      const Datum value = ExecEvalExpr(operand.expression, context, &null);
      if (null) return std::nullopt;
      return DatumGetUInt32(FunctionCall1Coll(&operand.hash, operand.collation, value));
    });
  }

  void look_up() {
    if (index_ == nullptr) {
      index_ = pg::in_context(node_->ss.ps.state->es_query_cxt, [&] {
        return pg::make<HashIndex>(rows_, [&](std::string_view encoded) {
          CHECK_FOR_INTERRUPTS();
          remote::Reader in(encoded);
          codec_.get(in, row_);
          return hash_of(operands_[0]);
        });
      });
    }
    const std::optional<uint32> hash = hash_of(operands_[1]);
    std::tie(next_, end_) = hash ? index_->find(*hash) : std::pair<size_t, size_t>();
  }

  CustomScanState* node_;
  const CustomScan* plan_;
  TupleTableSlot* row_;
  const RowBlocks& rows_;
  remote::RowCodec codec_;
  remote::Writer buffer_;
  remote::Reader block_;
  size_t next_ = 0;
  size_t end_;

  std::array<Operand, 2> operands_{};
  HashIndex* index_ = nullptr;
  bool must_look_up_ = false;
};

bool is_outer_value(Node* expression) {
  return !contain_var_clause(expression) && !contain_volatile_functions(expression) &&
         !contain_subplans(expression) &&
         !pg::any_of<PlaceHolderVar>(expression, [](auto*) { return true; }) &&
         pg::any_of<Param>(expression, [](const Param* param) { return param->paramkind == PARAM_EXEC; });
}

// A hashable restriction, turned into `column = outer value`; null if there is none.
OpExpr* find_lookup(const RelOptInfo* relation) {
  for (const auto* restriction : pg::each<RestrictInfo>(relation->baserestrictinfo)) {
    auto* condition = pg::copy(pg::try_cast<OpExpr>(restriction->clause));
    if (condition == nullptr || list_length(condition->args) != 2) continue;
    if (is_outer_value(get_leftop(condition)) && OidIsValid(get_commutator(condition->opno))) {
      CommuteOpExpr(condition);
    }
    Node* column = get_leftop(condition);
    while (const auto* relabel = pg::try_cast<RelabelType>(column)) column = pg::as_node(relabel->arg);
    if (pg::is<Var>(column) && is_outer_value(get_rightop(condition)) && op_strict(condition->opno) &&
        op_hashjoinable(condition->opno, exprType(get_leftop(condition)))) {
      return condition;
    }
  }
  return nullptr;
}

Plan* plan_input_scan(PlannerInfo* root, RelOptInfo* relation, CustomPath* path, List* outputs, List* clauses,
                      List* /*children*/) {
  RangeTblEntry* entry = planner_rt_fetch(relation->relid, root);
  CustomScan* scan = pg::CustomScanOf<InputScan>::make_plan();
  for (int i = 0; i < list_length(entry->coltypes); ++i) {
    const auto number = static_cast<AttrNumber>(i + 1);
    Var* column = makeVar(static_cast<int>(relation->relid), number, list_nth_oid(entry->coltypes, i),
                          list_nth_int(entry->coltypmods, i), list_nth_oid(entry->colcollations, i), 0);
    scan->custom_scan_tlist =
        lappend(scan->custom_scan_tlist, makeTargetEntry(pg::as_expr(column), number, nullptr, false));
  }
  scan->scan.plan.targetlist = outputs;
  scan->scan.plan.qual = extract_actual_clauses(clauses, false);
  scan->flags = path->flags;
  scan->custom_exprs = path->custom_private;
  scan->custom_private = pg::list_of(makeString(entry->enrname));
  return &scan->scan.plan;
}

void correct_widths(RelOptInfo* relation, const RangeTblEntry* entry) {
  for (const auto* output : pg::each<Node>(relation->reltarget->exprs)) {
    const auto* column = pg::try_cast<Var>(output);
    if (column == nullptr || column->varattno <= 0 || get_typlen(column->vartype) != -1) continue;
    const InputStatistics* statistics = InputRows::statistics_of(entry->enrname);
    if (statistics == nullptr) return;
    const int width = std::max(1, statistics->width_of(column->varattno));
    relation->reltarget->width +=
        width - std::exchange(relation->attr_widths[column->varattno - relation->min_attr], width);
  }
}

constexpr CustomPathMethods kPathMethods{.CustomName = InputScan::kName, .PlanCustomPath = plan_input_scan};

}  // namespace

void use_input_scan(PlannerInfo* root, RelOptInfo* relation, const RangeTblEntry* entry) {
  if (!is_input(entry) || IS_DUMMY_REL(relation)) return;
  correct_widths(relation, entry);
  // PostgreSQL's own scan knows how to give whole rows, and to give one again when a locked row is rechecked.
  const Path* ordinary = pg::nth<Path>(relation->pathlist, 0);
  const auto is_whole_row = [](const Var* column) { return column->varattno == 0; };
  if (entry->coltypes == NIL || root->rowMarks != NIL || ordinary->param_info != nullptr ||
      pg::any_of<Var>(relation->reltarget->exprs, is_whole_row) ||
      pg::any_of<Var>(extract_actual_clauses(relation->baserestrictinfo, false), is_whole_row)) {
    return;
  }

  auto* path = pg::make_node<CustomPath>();
  path->path = *ordinary;
  NodeSetTag(path, T_CustomPath);
  path->path.pathtype = T_CustomScan;
  path->flags = CUSTOMPATH_SUPPORT_PROJECTION;
  path->methods = &kPathMethods;
  if (OpExpr* lookup = root->parent_root ? find_lookup(relation) : nullptr) {
    constexpr double kRowsPerBlock = 4;
    path->custom_private = pg::list_of(lookup);
    const double share = std::min(1.0, (relation->rows + kRowsPerBlock) / std::max(relation->tuples, 1.0));
    path->path.total_cost = ordinary->startup_cost + (ordinary->total_cost - ordinary->startup_cost) * share;
  }
  relation->pathlist = pg::list_of(path);
}

}  // namespace colocate::executor
