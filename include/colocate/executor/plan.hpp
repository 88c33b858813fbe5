// What the planner hands to the executor: a scan that runs a fragment on some nodes and returns its rows.
#pragma once

#include "colocate/catalog/cache.hpp"
#include "colocate/executor/user_code.hpp"
#include "colocate/pg/memory.hpp"
#include "colocate/pg/plan_data.hpp"

namespace colocate::executor {

// Where a value of a key column comes from: one of the scan's arguments, or a column of moving rows.
struct KeyValue : pg::PlanData<KeyValue> {
  static constexpr char kName[] = "colocate_key_value";
  catalog::KeyColumn column;
  Oid type;       // of the value, or of the array's elements
  int position;   // from 0
  bool is_array;  // every element counts
  bool narrow;    // each node needs only the elements that it owns

  void copy_children() {}
};

// The nodes that a fragment runs on.
struct Targets : pg::PlanData<Targets> {
  static constexpr char kName[] = "colocate_targets";
  GroupId group;
  // Each pin is a List of KeyValue, one per key column. The targets are the owners of all pinned keys, or
  // of the whole group if there is no pin. If the pins name no key, any one node of the group does.
  List* pins;

  void copy_children() { pins = pg::copy(pins); }
};

// Identifies a fragment's query by its content.
using Digest = std::array<uint64, 2>;

// A query for nodes to run on their own rows. $n is the scan's nth argument, and an RTE_NAMEDTUPLESTORE is
// the Input of that name. An Aggref whose location is kPartialAggregate gives its transition state.
struct Fragment : pg::PlanData<Fragment> {
  static constexpr char kName[] = "colocate_fragment";
  Query* query;
  Targets* targets;
  List* inputs;         // of Input
  bool fires_in_order;  // it runs once for each row of an INSERT, and their AFTER triggers must follow suit

  // Set by seal.
  bytea* portable;  // `query` for the wire
  Digest digest;
  bool writes;       // is DML, or has modifying CTEs
  bool may_write;    // writes, locks rows, or calls a user's volatile function
  bool is_volatile;  // calls any volatile function
  bool in_turns;     // its code may use what another node's is writing: one node at a time
  RowTriggers row_triggers;
  bool blind;  // inserts rows that it is given, and reads no table

  void copy_children();
};

enum class Strategy : uint8 { lookup, broadcast, repartition, route_rows };

// Rows that are brought to a fragment's nodes before it runs.
struct Input : pg::PlanData<Input> {
  static constexpr char kName[] = "colocate_input";
  const char* name;
  // The rows come from this fragment, or else from the coordinator: argument `spool` is then a result of
  // colocate.collect.
  Fragment* producer;
  int spool;
  // KeyValue by column. Each row goes to its key's owner in the consumer's group, and is dropped if that is
  // not a target. With no key, every target gets every row.
  List* key;
  bool drives;  // a node that gets no row of this input has nothing to do

  // For EXPLAIN and messages. Small inputs (lookup) pass through the coordinator; route_rows is the rows of
  // an INSERT, which are no exchange and have no size limit.
  Strategy strategy;
  const char* tables;
  const char* key_names;
  double estimated_bytes;

  void copy_children();
};

// The first of a CustomScan's custom_private. Its custom_exprs are the arguments, and its custom_scan_tlist
// describes the fragment's output: the non-junk target list, or the RETURNING list.
struct Scan : pg::PlanData<Scan> {
  static constexpr char kName[] = "colocate_scan";
  Fragment* fragment;
  // SortGroupClause whose tleSortGroupRef is an output column, from 1: each node's rows come in this order
  // and are merged.
  List* order;
  // A writing fragment runs to its end whether or not its rows are read. This one gives the command tag.
  bool sets_tag;
  // Writes once for each row of the plan around it, and so not at all if there is none.
  bool per_row;
  // Nothing else in the plan reaches a node or writes, and the scan runs once.
  bool alone;

  void copy_children();
};

// Finishes a fragment once its query is final.
void seal(Fragment* fragment);

// The query of a sealed fragment, from its `portable` bytes.
Query* unseal(std::string_view portable);

// Whether the tree calls a function that the user made and that may write.
bool has_side_effects(const void* tree);

// The plan node for `scan`. The caller fills in its target lists, quals and arguments.
CustomScan* make_scan_node(Scan* scan);

// The sorted nodes that `targets` names, given the scan's arguments.
pg::Vector<NodeId> resolve(const Targets& targets, std::span<const NullableDatum> arguments);

}  // namespace colocate::executor
