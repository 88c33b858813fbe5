// Moving the parts of one query so that they can be joined.
#pragma once

#include "colocate/core/join_costs.hpp"
#include "colocate/planner/sizes.hpp"

namespace colocate::planner {

// One query level while it is being placed.
struct Scope {
  Query* query;
  Sizes& sizes;
  int grouped_early = 0;  // the entry, if any, that each node groups on its own

  bool is_written(const Part& part) const { return bms_is_member(query->resultRelation, part.entries); }
  bool is_locked(const Part& part) const;

  // The part as one side of a join. `keeps_unmatched` is for the preserved side of an outer join.
  core::JoinSide describe(const Part& part, bool keeps_unmatched) const;

  // Marks a move, and labels it with its size.
  void move(Part& part, const std::optional<Destination>& destination,
            std::optional<double> bytes = std::nullopt) const;
  void gather(Part& part) const;
};

// `own = other` holds for all the rows of a part that matter, where `other` is from another part.
struct Match {
  Expr* own;
  Expr* other;
  catalog::KeyColumn hashing;
  // PostgreSQL runs a subquery again for the new version of a row that it has waited for. A join keeps its
  // pair.
  bool rechecked = false;
};

// What is left of `part` after looking its rows up by the other part's values, if that can be done. The two
// may belong to different query levels.
std::optional<core::JoinSide::Reduction> estimate_lookup(const Scope& scope, const Part& part,
                                                         const Scope& other_scope, const Part& whole_other,
                                                         const Match& match);

// Keeps only the rows of `part` that the lookup finds.
void add_lookup(const Scope& scope, Part& part, const Scope& other_scope, const Part& whole_other,
                const Match& match);

// Lets the rows of a subquery in `x IN (...)` go only to the nodes that own them, if x is the key.
void place_by_tested_key(Move* move, const SubLink* in, const Locus& outer);

void label_move(Move* move, double rows, double bytes, GroupId group);

core::JoinStrategy forced_strategy();
int node_count(GroupId group);

// The cheapest way to join two parts that are not colocated.
class Exchange {
 public:
  // `conjuncts` hold for every pair of rows that joins.
  Exchange(const Scope& scope, const Part& left, const Part& right, JoinType type, List* conjuncts);

  bool possible() const { return plan_.has_value(); }
  double cost() const { return plan_->cost; }

  // Marks the moves. Each part's locus is then the one at which the join runs.
  void apply(Part& left, Part& right) const;

 private:
  struct Side {
    std::optional<Destination> to_other;  // by the other side's key
    std::optional<Match> match;
    bool preserved = false;
  };

  void apply_to(Part& part, const Part& other, const Side& side, const core::SidePlan& plan, bool both) const;

  Scope scope_;
  Side left_;
  Side right_;
  GroupId group_;
  std::optional<core::JoinPlan> plan_;
};

}  // namespace colocate::planner
