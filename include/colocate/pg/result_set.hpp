// The rows that a set-returning function gives.
#pragma once

#include "colocate/pg/postgres.hpp"

namespace colocate::pg {

inline constexpr NullableDatum kNull{0, true};

inline NullableDatum not_null(Datum value) { return {value, false}; }

// NULL for empty text.
inline NullableDatum text_or_null(std::string_view text) {
  if (text.empty()) return kNull;
  return not_null(PointerGetDatum(cstring_to_text_with_len(text.data(), static_cast<int>(text.size()))));
}

class ResultSet {
 public:
  explicit ResultSet(FunctionCallInfo fcinfo) : info_(reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo)) {
    InitMaterializedSRF(fcinfo, 0);
  }

  template <size_t kColumns>
  void add(const NullableDatum (&row)[kColumns]) {
    if (info_->setDesc->natts != kColumns) elog(ERROR, "a function is declared with the wrong columns");
    std::array<Datum, kColumns> values;
    std::array<bool, kColumns> nulls;
    for (size_t i = 0; i < kColumns; ++i) {
      values[i] = row[i].value;
      nulls[i] = row[i].isnull;
    }
    tuplestore_putvalues(info_->setResult, info_->setDesc, values.data(), nulls.data());
  }

 private:
  ReturnSetInfo* info_;
};

}  // namespace colocate::pg
