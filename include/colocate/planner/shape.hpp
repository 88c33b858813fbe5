// The session's cache of statement shapes, and the plans that each can run as.
#pragma once

#include "colocate/executor/plan.hpp"
#include "colocate/pg/cached_query.hpp"

namespace colocate::planner {

class Shape {
 public:
  // The shape of a query whose literals have been extracted. Raises the error if it is refused.
  static Shape* of(const Query* query, uint64 hash, int parameter_count, const char* text);

  // Null once the shape has been dropped.
  static Shape* find(uint64 hash, uint64 id);

  static void forget_all();
  static void install_callbacks();

  // Keeps the shape and its plans until `user` is reset.
  void pin(MemoryContext user);

  uint64 id() const { return id_; }

  // Null unless the statement can run whole on the owner of its keys.
  const PlannedStmt* routed() const { return routed_; }

  // Expressions over the parameters that the routed plan takes as further ones.
  List* derived_parameters() const { return derived_; }

  const PlannedStmt* on_own_rows(ParamListInfo parameters, MemoryContext user);
  const PlannedStmt* general(ParamListInfo parameters, MemoryContext user);

 private:
  struct LazyPlan {
    MemoryContext memory = nullptr;
    pg::CachedQuery* cached = nullptr;
  };

  void prepare(int parameter_count);
  const PlannedStmt* plan(LazyPlan& lazy, int options, ParamListInfo parameters, MemoryContext user);
  void drop();
  static void make_room();
  static void on_relation_change(Datum, Oid relid);

  MemoryContext memory_ = nullptr;
  uint64 id_ = 0;
  uint64 hash_ = 0;
  uint64 last_used_ = 0;
  int users_ = 0;
  bool listed_ = false;
  Query* query_ = nullptr;
  const char* text_ = nullptr;
  List* relations_ = NIL;
  PlannedStmt* routed_ = nullptr;
  List* derived_ = NIL;
  LazyPlan own_rows_;
  LazyPlan general_;
};

}  // namespace colocate::planner
