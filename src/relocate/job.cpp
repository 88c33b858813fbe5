#include "colocate/relocate/job.hpp"

#include "colocate/pg/names.hpp"
#include "colocate/pg/nodes.hpp"
#include "colocate/pg/scan.hpp"
#include "colocate/remote/sql.hpp"

namespace colocate::relocate {

int relocation_rate_kilobytes = 0;

namespace {

// The first columns of colocate.catalog_job.
enum JobColumn {
  kId = 1,
  kOwner,
  kState,
  kOutcome,
  kBytesPerSecond,
  kAttempts,
  kStep,
  kStage,
  kSteps,
  kWeights,
  kRecord,
  kErrorCode,
  kError,
  kErrorDetail,
  kSearchPath
};

std::string_view bytes_in(Datum value) {
  const bytea* bytes = DatumGetByteaPCopy(value);
  return {VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes)};
}

const char* hex(const remote::Writer& bytes) {
  auto* text = static_cast<char*>(palloc0(bytes.size() * 2 + 1));
  hex_encode(bytes.view().data(), bytes.size(), text);
  return text;
}

std::optional<Job> find_job(const char* index, std::initializer_list<pg::Match> matches) {
  std::optional<Job> job;
  const auto found = [&](const pg::Row& row) {
    job = Job{.id = DatumGetInt64(row[kId].value),
              .owner = DatumGetObjectId(row[kOwner].value),
              .state = row.string(kState),
              .stopping = !row[kOutcome].isnull,
              .bytes_per_second = DatumGetInt64(row[kBytesPerSecond].value),
              .attempts = DatumGetInt32(row[kAttempts].value),
              .step = DatumGetInt32(row[kStep].value),
              .stage = static_cast<Stage>(DatumGetInt16(row[kStage].value)),
              .steps = row.elements(kSteps),
              .weights = row.elements(kWeights),
              .record = bytes_in(row[kRecord].value),
              .error_code = row.string(kErrorCode),
              .error = row.string(kError),
              .error_detail = row.string(kErrorDetail),
              .search_path = row.string(kSearchPath)};
  };
  Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
  pg::scan(catalog::metadata_relation("catalog_job"), catalog::metadata_relation(index), matches, found,
           snapshot);
  UnregisterSnapshot(snapshot);
  return job;
}

pg::Vector<remote::SqlResult> on_home(remote::Access access, const char* sql,
                                      std::initializer_list<const char*> parameters) {
  return remote::run_sql(std::span(&kHomeNode, 1), access, remote::RunAs::superuser, sql, parameters);
}

// Without "$user" and the temporary schema, which would mean something else to the job.
const char* resolved_search_path() {
  pg::Vector<Oid> schemas(fetch_search_path_array(nullptr, 0));
  fetch_search_path_array(schemas.data(), static_cast<int>(schemas.size()));
  return pg::join(schemas, ", ", [](Oid schema) { return quote_identifier(get_namespace_name(schema)); });
}

}  // namespace

Relocation Job::relocation() const {
  remote::Reader in(bytes_in(steps[step]));
  return get_relocation(in);
}

// Tables that have been dropped since are left out.
StepRecord Job::step_record() const {
  remote::Reader in(record);
  StepRecord result{};
  const auto exists = [](Oid relid) { return SearchSysCacheExists1(RELOID, ObjectIdGetDatum(relid)); };
  for (const Oid relid : get_span<Oid>(in)) {
    if (exists(relid)) result.relations = lappend_oid(result.relations, relid);
  }
  while (!in.empty()) {
    const Transfer transfer{in.get<Oid>(), get_layout(in), get_layout(in)};
    const auto arrived = in.get<Tally>();
    if (!exists(transfer.relid)) continue;
    result.transfers.push_back(transfer);
    result.arrived.push_back(arrived);
  }
  return result;
}

Job read_job(int64 id) {
  const std::optional<Job> job = find_job("catalog_job_pkey", {{kId, F_INT8EQ, Int64GetDatum(id)}});
  if (!job)
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("job %s does not exist", pg::to_text(id)));
  return *job;
}

std::optional<Job> active_job() { return find_job("one_active_job", {}); }

const char* visible_jobs() {
  const auto results =
      on_home(remote::Access::read,
              "SELECT coalesce(jsonb_agg(to_jsonb(job) - '{steps,record}'::text[] "
              "|| jsonb_build_object('owner_name', pg_get_userbyid(owner)) ORDER BY job_id), '[]') "
              "FROM colocate.catalog_job job "
              "WHERE pg_has_role($1::name, owner, 'USAGE') OR pg_has_role($1::name, 'pg_monitor', 'USAGE')",
              {GetUserNameFromId(GetUserId(), false)});
  return results.front().rows.front().front();
}

void update_job(int64 id, remote::Access access, const char* assignments, const char* second,
                const char* third) {
  on_home(
      access,
      psprintf(
          "UPDATE colocate.catalog_job SET %s WHERE job_id = $1::bigint AND $2::text || $3::text IS NOT NULL",
          assignments),
      {pg::to_text(id), second, third});
}

void record_stage(int64 id, Stage stage, const StepRecord& record) {
  pg::Vector<Oid> relations;
  for (Oid relid : pg::each<Oid>(record.relations)) relations.push_back(relid);
  remote::Writer out;
  put_span<Oid>(out, relations);
  for (size_t i = 0; i < record.transfers.size(); ++i) {
    out.put(record.transfers[i].relid);
    put_layout(out, record.transfers[i].from);
    put_layout(out, record.transfers[i].to);
    out.put(i < record.arrived.size() ? record.arrived[i] : Tally{});
  }
  update_job(id, remote::Access::write, "stage = $2::text::smallint, record = decode($3::text, 'hex')",
             pg::to_text(static_cast<int16>(stage)), hex(out));
}

std::optional<int64> insert_job(remote::Access access, const char* description,
                                std::span<const Relocation> steps, std::span<const int64> step_bytes) {
  const char* encoded = pg::join(steps, ",", [](const Relocation& step) {
    remote::Writer out;
    put_relocation(out, step);
    return hex(out);
  });
  const auto results =
      on_home(access,
              "INSERT INTO colocate.catalog_job "
              "  (owner, description, bytes_per_second, steps, weights, search_path) "
              "SELECT $1::oid, $2::text, $3::bigint * 1024, coalesce(array_agg(decode(step, 'hex')), '{}'), "
              "       coalesce(array_agg(weight), '{}'), $6::text "
              "FROM (SELECT step, (bytes + 1) / sum(bytes + 1) OVER () AS weight "
              "      FROM unnest($4::text[], $5::float8[]) AS s (step, bytes)) AS steps "
              "ON CONFLICT DO NOTHING RETURNING job_id",
              {pg::to_text(GetUserId()), description, pg::to_text(relocation_rate_kilobytes),
               psprintf("{%s}", encoded), psprintf("{%s}", pg::join(step_bytes, ",", pg::to_text)),
               resolved_search_path()});
  if (results.front().rows.empty()) return std::nullopt;
  return strtoll(results.front().rows.front().front(), nullptr, 10);
}

}  // namespace colocate::relocate
