#include "colocate/executor/estimates.hpp"

#include "colocate/pg/boundary.hpp"
#include "colocate/pg/marks.hpp"
#include "colocate/pg/walk.hpp"
#include "colocate/remote/call.hpp"
#include "colocate/remote/portable_tree.hpp"

extern "C" {
#include "utils/selfuncs.h"
}

namespace colocate::executor {
namespace {

struct Distinct {
  double values;
  bool is_key;  // no other node has any of them
};

// On the node, while it plans a query that it has been asked about.
struct Question {
  pg::Vector<int> columns;
  pg::Vector<Distinct> answers;
};

Question* question = nullptr;

bool is_whole_key(PlannerInfo* root, const Expr* expression) {
  const auto* column = pg::try_cast<Var>(expression);
  const RangeTblEntry* entry = column ? planner_rt_fetch(column->varno, root) : nullptr;
  if (entry == nullptr || entry->rtekind != RTE_RELATION) return false;
  const std::span<const catalog::KeyColumn> key = catalog::table(entry->relid).key;
  return key.size() == 1 && key[0].attnum == column->varattno;
}

void answer(remote::Reader& in, remote::Writer& out) {
  auto* query = pg::node_cast<Query>(remote::get_tree(in));
  Question asked{pg::Vector<int>(in.get<int>())};
  for (int& column : asked.columns) column = in.get<int>();
  AcquireRewriteLocks(query, true, false);

  const Plan* plan = nullptr;
  Question* outer = std::exchange(question, &asked);
  pg::with_cleanup([&] { plan = planner(query, "", pg::kPlanOwnRows, nullptr)->planTree; },
                   [&] { question = outer; });
  out.put(plan->plan_rows);
  out.put(plan->plan_width);
  asked.answers.resize(asked.columns.size(), {plan->plan_rows, false});
  for (const Distinct& distinct : asked.answers) out.put(distinct);
}

void serve_estimates(remote::Request& request) {
  remote::Writer out;
  while (!request.body.empty()) answer(request.body, out);
  request.reply(out.view());
}

const remote::Service kEstimate("estimate fragments", serve_estimates);

// The node with the most tokens, and how many times more the group has.
std::pair<NodeId, double> sample_of(const catalog::Group& group) {
  std::pair<NodeId, double> best{group.nodes.front(), HUGE_VAL};
  for (const NodeId node : group.nodes) {
    double tokens = 0;
    for (const core::Shard& shard : group.map.shards)
      tokens += shard.owner == node ? shard.last - shard.first + 1.0 : 0;
    if (const double scale = 0x1p32 / tokens; scale < best.second) best = {node, scale};
  }
  return best;
}

Estimate read_estimate(remote::Reader& in, const EstimateRequest& request, double scale) {
  const auto rows = in.get<double>();
  Estimate estimate{.rows = rows * scale, .width = static_cast<double>(in.get<int>())};
  for (int i = 0; i < list_length(request.columns); ++i) {
    // Values that repeat a lot on one node are mostly those of the others; unique ones are not.
    const auto distinct = in.get<Distinct>();
    const double novelty = distinct.is_key ? 1 : std::min(1.0, distinct.values / std::max(rows, 1.0));
    estimate.distinct.push_back(distinct.values * std::pow(scale, novelty));
  }
  return estimate;
}

}  // namespace

// Of several queries that are planned meanwhile, the one asked about ends last.
void note_final_relation(PlannerInfo* root, RelOptInfo* result) {
  if (question == nullptr || root->parent_root != nullptr) return;
  question->answers.clear();
  if (root->parse->setOperations != nullptr || result->pathlist == NIL) return;
  const double rows = pg::nth<Path>(result->pathlist, 0)->rows;
  for (const int column : question->columns) {
    const TargetEntry* output = get_tle_by_resno(root->processed_tlist, static_cast<AttrNumber>(column));
    if (output == nullptr) return;
    question->answers.push_back({estimate_num_groups(root, pg::list_of(output->expr), rows, nullptr, nullptr),
                                 is_whole_key(root, output->expr)});
  }
}

pg::Vector<Estimate> estimate(std::span<const EstimateRequest> requests) {
  struct Batch {
    remote::Writer questions;
    remote::Call* call = nullptr;
    std::optional<remote::Reader> answers;
  };
  pg::HashMap<NodeId, Batch> batches;
  pg::Vector<std::pair<NodeId, double>> samples;
  for (const EstimateRequest& request : requests) {
    samples.push_back(request.owner ? std::pair(*request.owner, 1.0)
                                    : sample_of(catalog::group(request.group)));
    remote::Writer& out = batches[samples.back().first].questions;
    remote::put_tree(out, request.query);
    out.put(list_length(request.columns));
    for (const int column : pg::each<int>(request.columns)) out.put(column);
  }
  for (auto& [node, batch] : batches) {
    batch.call = remote::start(node, kEstimate, remote::Access::read, batch.questions.view());
  }

  pg::Vector<Estimate> estimates;
  for (size_t i = 0; i < requests.size(); ++i) {
    Batch& batch = batches[samples[i].first];
    if (!batch.answers) batch.answers.emplace(batch.call->next().value_or(""));
    estimates.push_back(
        read_estimate(*batch.answers, requests[i], requests[i].pinned ? 1 : samples[i].second));
  }
  for (auto& [node, batch] : batches) batch.call->finish();
  return estimates;
}

}  // namespace colocate::executor
