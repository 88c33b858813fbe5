#include "colocate/advisor/tenants.hpp"

#include "colocate/catalog/token.hpp"
#include "colocate/pg/memory.hpp"
#include "colocate/pg/names.hpp"
#include "colocate/pg/select.hpp"

namespace colocate::advisor {
namespace {

const char* value_text(const TypedValue& part) {
  if (part.value.isnull) return "";
  Oid output;
  bool is_varlena;
  getTypeOutputInfo(part.type, &output, &is_varlena);
  return OidOutputFunctionCall(output, part.value.value);
}

const char* field_text(const TypedValue& part) {
  const char* text = value_text(part);
  if (part.value.isnull || (*text != '\0' && strpbrk(text, "\"\\(), \t\r\n") == nullptr)) return text;
  StringInfoData quoted;
  initStringInfo(&quoted);
  for (; *text != '\0'; ++text) {
    if (*text == '"' || *text == '\\') appendStringInfoChar(&quoted, *text);
    appendStringInfoChar(&quoted, *text);
  }
  return psprintf("\"%s\"", quoted.data);
}

// The part of the table, over all nodes and partitions, that `pages` pages are.
double sampled_fraction(Oid relid, int pages) {
  const char* sql = psprintf(
      "SELECT pg_catalog.sum(pg_catalog.pg_relation_size(relid))::float "
      "FROM (SELECT relid FROM pg_catalog.pg_partition_tree(%u) UNION SELECT %u) AS part",
      relid, relid);
  const double bytes = pg::select(sql).front().number(0);
  return std::min(1.0, pages * double{BLCKSZ} / std::max(bytes, 1.0));
}

}  // namespace

const char* tenant_text(std::span<const TypedValue> key) {
  return key.size() == 1 ? value_text(key.front()) : psprintf("(%s)", pg::join(key, ",", field_text));
}

void sample_tenants(Oid relid, int pages, pg::ResultSet& result) {
  const catalog::Table& table = catalog::table(relid);
  if (table.kind != catalog::TableKind::distributed) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("%s is not distributed", pg::visible_name(relid)),
            errhint("Name a table that colocate.tables lists as distributed."));
  }
  if (pages <= 0)
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("sample_pages must be positive"));

  const double fraction = sampled_fraction(relid, pages);
  const char* key = pg::join(table.key, "", [&](const catalog::KeyColumn& column) {
    return psprintf(", %s", quote_identifier(get_attname(relid, column.attnum, false)));
  });
  const char* sql =
      psprintf("SELECT pg_catalog.count(*)%s FROM %s TABLESAMPLE pg_catalog.system (%.12f) GROUP BY ()%s",
               key, pg::qualified_name(relid), 100 * fraction, key);
  pg::Vector<TypedValue> values(table.key.size());
  pg::Vector<uint32> hashes(table.key.size());
  for (const pg::SelectedRow& row : pg::select(sql)) {
    for (size_t i = 0; i < table.key.size(); ++i) {
      values[i] = {table.key[i].type, row[static_cast<int>(i) + 1]};
      hashes[i] = catalog::ColumnHasher::find(table.key[i], values[i].type)->hash(values[i].value);
    }
    const core::Shard& shard = table.group->map.shard_of(catalog::combine_hashes(hashes));
    const double rows = static_cast<double>(DatumGetInt64(row[0].value)) / fraction;
    result.add({pg::text_or_null(tenant_text(values)), pg::not_null(Int64GetDatum(shard.id)),
                pg::not_null(Int32GetDatum(shard.owner)), pg::not_null(Int64GetDatum(std::llround(rows)))});
  }
}

}  // namespace colocate::advisor
