// Reading catalogs, and tables like them, without the planner.
#pragma once

#include "colocate/pg/memory.hpp"

namespace colocate::pg {

// One row of a scan. Values that are passed by reference point into it.
struct Row {
  Relation relation;
  HeapTuple tuple;

  NullableDatum operator[](int attnum) const {
    NullableDatum result{};
    result.value = heap_getattr(tuple, attnum, RelationGetDescr(relation), &result.isnull);
    return result;
  }
  const char* string(int attnum) const {
    const NullableDatum value = (*this)[attnum];
    return value.isnull ? nullptr : TextDatumGetCString(value.value);
  }
  // The elements of an array, copied; none for NULL.
  std::span<const Datum> elements(int attnum) const;

  template <class Form>
  const Form& as() const {
    return *reinterpret_cast<const Form*>(GETSTRUCT(tuple));
  }
};

// A column that must equal `value`, as the function `equal` sees it.
struct Match {
  AttrNumber attnum;
  RegProcedure equal;
  Datum value;
};

inline Match oid_is(AttrNumber attnum, Oid value) { return {attnum, F_OIDEQ, ObjectIdGetDatum(value)}; }

// Calls `visit(row)` on the matching rows, in the order of `index` if one is given. A null snapshot sees the
// latest committed rows. If `visit` returns a bool, false ends the scan.
template <class Visit>
void scan(Oid relid, Oid index, std::initializer_list<Match> matches, Visit&& visit,
          Snapshot snapshot = nullptr) {
  std::array<ScanKeyData, 4> keys;
  int count = 0;
  for (const Match& match : matches) {
    ScanKeyInit(&keys.at(count++), match.attnum, BTEqualStrategyNumber, match.equal, match.value);
  }
  Relation relation = table_open(relid, AccessShareLock);
  SysScanDesc rows = systable_beginscan(relation, index, OidIsValid(index), snapshot, count, keys.data());
  while (HeapTuple tuple = systable_getnext(rows)) {
    if constexpr (std::is_void_v<std::invoke_result_t<Visit, Row>>) {
      visit(Row{relation, tuple});
    } else if (!visit(Row{relation, tuple})) {
      break;
    }
  }
  systable_endscan(rows);
  table_close(relation, AccessShareLock);
}

// The elements of an array that has no NULLs.
inline std::span<const Datum> elements_of(Datum value) {
  ArrayType* array = DatumGetArrayTypePCopy(value);
  int16 length;
  bool by_value;
  char align;
  get_typlenbyvalalign(ARR_ELEMTYPE(array), &length, &by_value, &align);
  Datum* values;
  int count;
  deconstruct_array(array, ARR_ELEMTYPE(array), length, by_value, align, &values, nullptr, &count);
  return {values, static_cast<size_t>(count)};
}

inline std::span<const Datum> Row::elements(int attnum) const {
  const NullableDatum value = (*this)[attnum];
  return value.isnull ? std::span<const Datum>{} : elements_of(value.value);
}

// `convert(item)` for each item, in an array that lasts as long as the current context.
template <class Items, class Convert>
auto map_to_span(const Items& items, Convert&& convert) {
  using Result = std::decay_t<decltype(convert(*items.begin()))>;
  auto* results = make<Vector<Result>>();
  for (const auto& item : items) results->push_back(convert(item));
  return std::span<const Result>(*results);
}

}  // namespace colocate::pg
