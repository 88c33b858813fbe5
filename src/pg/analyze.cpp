#include "colocate/pg/analyze.hpp"

#include "colocate/pg/nodes.hpp"

extern "C" {
#include "access/multixact.h"
#include "catalog/pg_database.h"
#include "catalog/pg_statistic.h"
#include "commands/vacuum.h"
#include "statistics/statistics.h"
#include "utils/attoptcache.h"
}

namespace colocate::pg {
namespace {

// Negative for the default, and zero for a column that gets no statistics.
int statistics_target([[maybe_unused]] Relation table, const FormData_pg_attribute* column) {
#if PG_VERSION_NUM >= 170000
  HeapTuple entry = SearchSysCacheCopyAttNum(RelationGetRelid(table), column->attnum);
  bool is_default = false;
  const Datum target = SysCacheGetAttr(ATTNUM, entry, Anum_pg_attribute_attstattarget, &is_default);
  return column->attgenerated == 'v' ? 0 : is_default ? -1 : DatumGetInt16(target);
#else
  return column->attstattarget;
#endif
}

// Null for a column that gets no statistics.
VacAttrStats* prepare_column(TupleDesc columns, const FormData_pg_attribute* column, int target) {
  if (target == 0) return nullptr;
  auto* stats = make<VacAttrStats>();
#if PG_VERSION_NUM >= 170000
  stats->attstattarget = target;
#else
  stats->attr = shallow_copy(column);
  stats->attr->attstattarget = static_cast<int16>(target);
#endif
  stats->attrtypid = column->atttypid;
  stats->attrtypmod = column->atttypmod;
  stats->attrcollid = column->attcollation;
  stats->attrtype = reinterpret_cast<Form_pg_type>(
      GETSTRUCT(SearchSysCacheCopy1(TYPEOID, ObjectIdGetDatum(column->atttypid))));
  stats->anl_context = CurrentMemoryContext;
  stats->tupattnum = column->attnum;
  stats->tupDesc = columns;
  std::fill_n(stats->statypid, STATISTIC_NUM_SLOTS, column->atttypid);
  std::fill_n(stats->statyplen, STATISTIC_NUM_SLOTS, column->attlen);
  std::fill_n(stats->statypbyval, STATISTIC_NUM_SLOTS, column->attbyval);
  std::fill_n(stats->statypalign, STATISTIC_NUM_SLOTS, column->attalign);
  const Oid analyzer = stats->attrtype->typanalyze;
  const bool usable = OidIsValid(analyzer) ? DatumGetBool(OidFunctionCall1(analyzer, PointerGetDatum(stats)))
                                           : std_typanalyze(stats);
  return usable && stats->compute_stats && stats->minrows > 0 ? stats : nullptr;
}

Datum fetch_value(VacAttrStats* stats, int row, bool* is_null) {
  return heap_getattr(stats->rows[row], stats->tupattnum, stats->tupDesc, is_null);
}

Datum array_of_numbers(std::span<const float4> numbers) {
  Vector<Datum> elements;
  for (const float4 number : numbers) elements.push_back(Float4GetDatum(number));
  return PointerGetDatum(construct_array(elements.data(), static_cast<int>(elements.size()), FLOAT4OID,
                                         sizeof(float4), true, TYPALIGN_INT));
}

HeapTuple catalog_row(Oid table, bool inherited, const VacAttrStats& stats) {
  std::array<Datum, Natts_pg_statistic> values{};
  std::array<bool, Natts_pg_statistic> nulls{};
  const auto set = [&](int field, Datum value) { values[field - 1] = value; };
  set(Anum_pg_statistic_starelid, ObjectIdGetDatum(table));
  set(Anum_pg_statistic_staattnum, Int16GetDatum(static_cast<int16>(stats.tupattnum)));
  set(Anum_pg_statistic_stainherit, BoolGetDatum(inherited));
  set(Anum_pg_statistic_stanullfrac, Float4GetDatum(stats.stanullfrac));
  set(Anum_pg_statistic_stawidth, Int32GetDatum(stats.stawidth));
  set(Anum_pg_statistic_stadistinct, Float4GetDatum(stats.stadistinct));
  for (int slot = 0; slot < STATISTIC_NUM_SLOTS; ++slot) {
    set(Anum_pg_statistic_stakind1 + slot, Int16GetDatum(stats.stakind[slot]));
    set(Anum_pg_statistic_staop1 + slot, ObjectIdGetDatum(stats.staop[slot]));
    set(Anum_pg_statistic_stacoll1 + slot, ObjectIdGetDatum(stats.stacoll[slot]));
    nulls[Anum_pg_statistic_stanumbers1 + slot - 1] = stats.numnumbers[slot] == 0;
    set(Anum_pg_statistic_stanumbers1 + slot,
        array_of_numbers({stats.stanumbers[slot], static_cast<size_t>(stats.numnumbers[slot])}));
    nulls[Anum_pg_statistic_stavalues1 + slot - 1] = stats.numvalues[slot] == 0;
    if (stats.numvalues[slot] == 0) continue;
    set(Anum_pg_statistic_stavalues1 + slot,
        PointerGetDatum(construct_array(stats.stavalues[slot], stats.numvalues[slot], stats.statypid[slot],
                                        stats.statyplen[slot], stats.statypbyval[slot],
                                        stats.statypalign[slot])));
  }

  TupleDesc shape = lookup_rowtype_tupdesc(get_rel_type_id(StatisticRelationId), -1);
  HeapTuple row = heap_form_tuple(shape, values.data(), nulls.data());
  ReleaseTupleDesc(shape);
  return row;
}

void store_column(Oid table, bool inherited, const VacAttrStats& stats) {
  Relation statistics = table_open(StatisticRelationId, RowExclusiveLock);
  HeapTuple row = catalog_row(table, inherited, stats);
  if (HeapTuple old =
          SearchSysCacheCopy3(STATRELATTINH, ObjectIdGetDatum(table),
                              Int16GetDatum(static_cast<int16>(stats.tupattnum)), BoolGetDatum(inherited))) {
    CatalogTupleUpdate(statistics, &old->t_self, row);
  } else {
    CatalogTupleInsert(statistics, row);
  }
  table_close(statistics, RowExclusiveLock);
}

}  // namespace

bool may_analyze(Oid table) {
#if PG_VERSION_NUM >= 170000
  bool missing = false;
  return object_ownercheck(DatabaseRelationId, MyDatabaseId, GetUserId()) ||
         pg_class_aclcheck_ext(table, GetUserId(), ACL_MAINTAIN, &missing) == ACLCHECK_OK;
#elif PG_VERSION_NUM >= 160000
  return object_ownercheck(DatabaseRelationId, MyDatabaseId, GetUserId()) ||
         object_ownercheck(RelationRelationId, table, GetUserId());
#else
  return pg_database_ownercheck(MyDatabaseId, GetUserId()) || pg_class_ownercheck(table, GetUserId());
#endif
}

void set_table_size(Relation table, double rows, double pages) {
  const bool partitioned = table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE;
  vac_update_relstats(
      table,
      partitioned ? InvalidBlockNumber : static_cast<BlockNumber>(std::min<double>(pages, PG_INT32_MAX)),
      rows, table->rd_rel->relallvisible,
#if PG_VERSION_NUM >= 180000
      table->rd_rel->relallfrozen,
#endif
      table->rd_rel->relhasindex, InvalidTransactionId, InvalidMultiXactId, nullptr, nullptr, true);
}

HeapTuple column_statistics(TupleDesc columns, AttrNumber column, int target, std::span<HeapTuple> sample,
                            double total_rows) {
  VacAttrStats* stats = prepare_column(columns, TupleDescAttr(columns, column - 1), target);
  if (stats == nullptr || sample.empty()) return nullptr;
  stats->rows = sample.data();
  stats->compute_stats(stats, fetch_value, static_cast<int>(sample.size()), total_rows);
  return stats->stats_valid ? catalog_row(InvalidOid, false, *stats) : nullptr;
}

ColumnAnalysis::ColumnAnalysis(Relation table, const List* names) : table_(table) {
  for (int i = 0; i < RelationGetNumberOfAttributes(table); ++i) {
    auto* column = TupleDescAttr(RelationGetDescr(table), i);
    if (column->attisdropped || (names != NIL && !list_member(names, makeString(NameStr(column->attname)))))
      continue;
    VacAttrStats* stats = prepare_column(RelationGetDescr(table), column, statistics_target(table, column));
    if (stats != nullptr) columns_.push_back(stats);
  }
}

int ColumnAnalysis::rows_wanted() const {
  int rows = 100;
  for (const VacAttrStats* column : columns_) rows = std::max(rows, column->minrows);
  return rows;
}

void ColumnAnalysis::store(std::span<HeapTuple> sample, double total_rows) {
  if (sample.empty()) return;
  const bool inherited = table_->rd_rel->relkind == RELKIND_PARTITIONED_TABLE;
  const int count = static_cast<int>(sample.size());
  total_rows = std::max<double>(total_rows, count);

  // As in ANALYZE, the functions of types and of statistics objects run as the table's owner.
  Oid user = InvalidOid;
  int security = 0;
  GetUserIdAndSecContext(&user, &security);
  SetUserIdAndSecContext(table_->rd_rel->relowner, security | SECURITY_RESTRICTED_OPERATION);
  const int settings = NewGUCNestLevel();
#if PG_VERSION_NUM >= 170000
  RestrictSearchPath();
#endif
  MemoryContext scratch = new_context(CurrentMemoryContext, "colocate column statistics");
  for (VacAttrStats* column : columns_) {
    in_context(scratch, [&] {
      column->rows = sample.data();
      column->compute_stats(column, fetch_value, count, total_rows);
      if (const AttributeOpts* options = get_attribute_options(RelationGetRelid(table_), column->tupattnum)) {
        const double declared = inherited ? options->n_distinct_inherited : options->n_distinct;
        if (declared != 0) column->stadistinct = static_cast<float4>(declared);
      }
      if (column->stats_valid) store_column(RelationGetRelid(table_), inherited, *column);
    });
    MemoryContextReset(scratch);
  }
  BuildRelationExtStatistics(table_, inherited, total_rows, count, sample.data(),
                             static_cast<int>(columns_.size()), columns_.data());
  AtEOXact_GUC(false, settings);
  SetUserIdAndSecContext(user, security);
}

}  // namespace colocate::pg
