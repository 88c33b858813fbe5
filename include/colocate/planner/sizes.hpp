// Estimated sizes of the parts of a query. Tables are estimated by the nodes that hold them, with their
// filters, and only when a choice depends on it.
#pragma once

#include "colocate/executor/estimates.hpp"
#include "colocate/planner/moves.hpp"

namespace colocate::planner {

class Sizes {
 public:
  // `parameters` may be null, for a generic plan.
  explicit Sizes(ParamListInfo parameters) : parameters_(parameters) {}

  // Asks about all the tables under these join tree items in one round trip.
  void prefetch(const Query* query, List* items);

  double rows(const Query* query, const Node* item);
  double rows(const Query* query);
  double bytes(const Query* query, const Part& part);

  // How many values the expression takes in a part of `rows` rows, whose size has been asked for.
  double distinct(const Query* query, const Expr* expression, double rows) const;

  void note_cte(const CommonTableExpr* cte) { ctes_ = lcons(const_cast<CommonTableExpr*>(cte), ctes_); }

  // Whether an estimate had to guess at a parameter that a range condition uses.
  bool guessed() const { return guessed_; }

 private:
  struct Table {
    List* columns;  // the Vars that its filters do not use up
    executor::Estimate estimate;
  };

  Query* scan_query(const Query* query, int index, const Node* filter, List* columns);
  executor::Estimate estimate_here(const Query* query, int index, Query* scan, List* columns);
  double sublink_selectivity(const Query* query, const Node* condition, double input_rows);
  double join_selectivity(const Query* query, const Node* condition,
                          std::span<const double> input_rows) const;

  ParamListInfo parameters_;
  pg::HashMap<const Alias*, Table> tables_;  // by the entry's names, which its shallow copies share
  List* ctes_ = NIL;
  bool guessed_ = false;
};

}  // namespace colocate::planner
