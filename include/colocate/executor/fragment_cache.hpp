// The fragments that this backend has run lately, with their plans.
#pragma once

#include "colocate/executor/protocol.hpp"
#include "colocate/pg/cached_query.hpp"

namespace colocate::executor {

struct Definition {
  std::string_view portable;
  const char* source_text;  // of the client's statement
};

// Reads the definition that follows `header`, or recalls it from an earlier request.
Definition get_definition(const RequestHeader& header, remote::Reader& request);

// Tells the range-table entry of an input from those of other named tuplestores, in its unused relkind.
inline constexpr char kInputRelkind = '<';

inline bool is_input(const RangeTblEntry* entry) {
  return entry->rtekind == RTE_NAMEDTUPLESTORE && entry->relkind == kInputRelkind;
}

// A fragment's query with this node's OIDs.
class CachedFragment {
 public:
  // Loads the fragment unless it is cached. The result lasts until the current context is reset.
  static CachedFragment* acquire(const RequestHeader& header, const Definition& definition);

  const Definition& definition() const { return definition_; }
  bool writes() const { return query_->commandType != CMD_SELECT || query_->hasModifyingCTE; }
  bool sees_own_writes() const { return sees_own_writes_; }

  // Describes an input, in the current context; none if the query does not read it.
  std::optional<EphemeralNamedRelationMetadataData> describe_input(const char* name) const;

  // A plan for these parameters and for about as many rows as `inputs` hold, with its relations locked. It
  // lasts until the current context is reset. Null if the fragment has to be acquired again.
  PlannedStmt* plan(ParamListInfo parameters, QueryEnvironment* inputs);

  // Takes the fragment out of the cache.
  void retire();

 private:
  static CachedFragment* load(const RequestHeader& header, const Definition& definition);
  static void evict_oldest();
  bool suits(QueryEnvironment* inputs) const;
  void release();

  Digest digest_;
  MemoryContext memory_;
  Definition definition_;
  Query* query_;
  bool sees_own_writes_;
  int plan_options_;
  List* input_entries_ = NIL;  // the RangeTblEntry nodes in `query_`
  pg::CachedQuery* plans_ = nullptr;
  uint64 catalog_version_;
  uint64 last_use_ = 0;
  int users_ = 1;  // the cache is one
  bool retired_ = false;
};

}  // namespace colocate::executor
