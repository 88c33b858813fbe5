#include "colocate/advisor/findings.hpp"

#include "colocate/advisor/dependent_views.hpp"
#include "colocate/advisor/schema_reader.hpp"
#include "colocate/pg/select.hpp"

namespace colocate::advisor {

bool report_design_findings = true;
int large_table_megabytes = 1024;

namespace {

namespace design = core::design;

const std::vector<design::Finding>& findings_of(const design::Design& derived) {
  return *pg::make_owned<std::vector<design::Finding>>(
      design::check(derived, int64{large_table_megabytes} << 20));
}

// As the caller, who needs the right to read the rows.
void answer(std::vector<design::Question>& questions) {
  const int level = NewGUCNestLevel();
  set_config_option("row_security", "off", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
  for (design::Question& question : questions) {
    question.answer = !pg::select(question.sql.c_str(), 1).empty();
  }
  AtEOXact_GUC(true, level);
}

}  // namespace

void add_finding(pg::ResultSet& result, const design::Finding& finding, Oid table) {
  result.add({pg::text_or_null(to_string(finding.severity)), pg::text_or_null(finding.code),
              OidIsValid(table) ? pg::not_null(ObjectIdGetDatum(table)) : pg::kNull,
              pg::text_or_null(finding.message), pg::text_or_null(finding.fix),
              pg::text_or_null(finding.sql)});
}

void check_design(Oid root, pg::ResultSet& result) {
  const design::Design& derived = read_design(root);
  for (const design::Finding& finding : findings_of(derived)) {
    add_finding(result, finding, derived.schema[finding.table].oid);
  }
}

void plan_distribution(Oid root, pg::ResultSet& result) {
  const design::Design& derived = read_design(root);
  auto& questions = *pg::make_owned<std::vector<design::Question>>(design::questions(derived));
  answer(questions);
  const auto& views = redefine_views(
      derived, *pg::make_owned<design::TenantColumns>(design::tenant_columns(derived, questions)));
  int32 number = 0;
  for (const auto& step :
       *pg::make_owned<std::vector<design::Step>>(design::plan(derived, questions, views))) {
    result.add(
        {pg::not_null(Int32GetDatum(++number)), pg::text_or_null(step.sql), pg::text_or_null(step.why)});
  }
}

void report_findings(std::span<const Oid> tables) {
  if (!report_design_findings) return;
  MemoryContext context = pg::new_context(CurrentMemoryContext, "colocate design check");
  pg::in_context(context, [&] {
    const design::Design& derived = read_design_around(tables);
    for (const design::Finding& finding : findings_of(derived)) {
      const design::Table& table = derived.schema[finding.table];
      if (std::find(tables.begin(), tables.end(), table.oid) == tables.end()) continue;
      // The call that leaves a table pending has said what it waits for.
      if (table.pending && strcmp(finding.code, "lost_colocation") == 0) continue;
      ereport(NOTICE, errmsg("%s: %s", finding.code, finding.message.c_str()),
              errdetail("%s", finding.fix.c_str()),
              finding.sql.empty() ? 0 : errhint("%s", finding.sql.c_str()));
    }
  });
  MemoryContextDelete(context);
}

}  // namespace colocate::advisor
