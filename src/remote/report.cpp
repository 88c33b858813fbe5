#include "colocate/remote/report.hpp"

extern "C" {
#include "libpq/pqmq.h"
}

namespace colocate::remote {

std::string error_fields(const ErrorData& error) {
  std::string out;
  const auto field = [&](char code, const char* text) {
    if (text != nullptr) out.append(1, code).append(text, strlen(text) + 1);
  };
  const auto number = [&](char code, int value) {
    if (value > 0) field(code, std::to_string(value).c_str());
  };
  field(PG_DIAG_SEVERITY_NONLOCALIZED, "ERROR");
  field(PG_DIAG_SQLSTATE, unpack_sql_state(error.sqlerrcode));
  field(PG_DIAG_MESSAGE_PRIMARY, error.message);
  field(PG_DIAG_MESSAGE_DETAIL, error.detail);
  field(PG_DIAG_MESSAGE_HINT, error.hint);
  field(PG_DIAG_CONTEXT, error.context);
  field(PG_DIAG_SCHEMA_NAME, error.schema_name);
  field(PG_DIAG_TABLE_NAME, error.table_name);
  field(PG_DIAG_COLUMN_NAME, error.column_name);
  field(PG_DIAG_DATATYPE_NAME, error.datatype_name);
  field(PG_DIAG_CONSTRAINT_NAME, error.constraint_name);
  field(PG_DIAG_INTERNAL_QUERY, error.internalquery);
  number(PG_DIAG_INTERNAL_POSITION, error.internalpos);
  field(PG_DIAG_SOURCE_FILE, error.filename);
  number(PG_DIAG_SOURCE_LINE, error.lineno);
  field(PG_DIAG_SOURCE_FUNCTION, error.funcname);
  out.push_back('\0');
  return out;
}

std::string error_fields(int code, const char* message, const char* detail, const char* hint) {
  ErrorData error{};
  error.sqlerrcode = code;
  error.message = const_cast<char*>(message);
  error.detail = const_cast<char*>(detail);
  error.hint = const_cast<char*>(hint);
  return error_fields(error);
}

void raise_report(std::string_view fields) {
  // A caught error keeps pointing to its file and function names, so these are kept for good.
  static std::set<std::string> source_names;
  const auto keep = [](const char* name) {
    return name ? source_names.emplace(name).first->c_str() : nullptr;
  };

  StringInfoData message;
  initStringInfo(&message);
  appendBinaryStringInfo(&message, fields.data(), static_cast<int>(fields.size()));
  ErrorData report;
  pq_parse_errornotice(&message, &report);
  report.elevel = std::min(report.elevel, ERROR);
  report.cursorpos = 0;
  report.filename = keep(report.filename);
  report.funcname = keep(report.funcname);
  ThrowErrorData(&report);
}

}  // namespace colocate::remote
