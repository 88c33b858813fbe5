// The values that a scan gives to its fragment's parameters.
#pragma once

#include "colocate/executor/plan.hpp"

namespace colocate::executor {

struct Arguments {
  const List* expressions;
  std::span<const NullableDatum> values;
};

// The value of a constant or of a client's parameter, which needs no expression machinery.
std::optional<NullableDatum> plain_value(const Node* expression, ParamListInfo parameters);

// The nodes of a fragment, if plain values settle them.
std::optional<pg::Vector<NodeId>> resolve_early(const Targets& targets, const catalog::Group& group,
                                                const List* expressions, ParamListInfo parameters);

class ArgumentEvaluator {
 public:
  ArgumentEvaluator(const List* expressions, PlanState* scan);

  // The values last until the scan's per-row memory is reset.
  Arguments evaluate(const Fragment& fragment);

  // For EXPLAIN: the values, if working them out has no effect and needs no rows.
  std::optional<Arguments> preview(const Fragment& fragment);

  // Whether a change of these executor parameters may change a value.
  bool depend_on(const Bitmapset* changed) const;

 private:
  NullableDatum evaluate(int position, const Fragment& fragment);

  const List* expressions_;
  PlanState* scan_;
  pg::Vector<ExprState*> states_;  // null for a plain value; empty if all are
  pg::Vector<NullableDatum> values_;
};

}  // namespace colocate::executor
