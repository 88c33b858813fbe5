#include <gtest/gtest.h>

#include "colocate/core/statement_text.hpp"
#include "colocate/core/workload_check.hpp"

namespace colocate::core::design {
namespace {

TEST(MaskLiterals, LeavesNoValue) {
  EXPECT_EQ(
      mask_literals("SELECT a1, 'it''s', E'\\'x', 1.5e-3, $t$ $ 'y $t$, x'ff'\n FROM t -- 7\n WHERE b = $2;"),
      "SELECT a1, $3, $4, $5, $6, $7 FROM t WHERE b = $2");
  EXPECT_EQ(mask_literals(R"(SELECT /* a /* 'b */ c */ "x'1" FROM a$1)"), R"(SELECT "x'1" FROM a$1)");
}

TEST(MaskLiterals, TakesUnfinishedText) {
  EXPECT_EQ(mask_literals("a 'secret"), "a $1");
  EXPECT_EQ(mask_literals("a $$secret"), "a $1");
  EXPECT_EQ(mask_literals("a E'\\"), "a $1");
  EXPECT_EQ(mask_literals("a /* secret"), "a");
  EXPECT_EQ(mask_literals("$"), "$");
  EXPECT_EQ(mask_literals(""), "");
}

TEST(ShapeOf, IgnoresValuesAndLayout) {
  EXPECT_EQ(shape_of("SELECT a FROM t WHERE b = 'x';"), shape_of("SELECT a /* c */ FROM t\nWHERE b=$1"));
  EXPECT_NE(shape_of("SELECT a FROM t1"), shape_of("SELECT a FROM t2"));
}

TEST(RepairParameter, MovesTypesBehind) {
  const auto repaired = [](std::string_view sql) { return repair_parameter(sql, sql.find('$')); };
  EXPECT_EQ(repaired("a > DATE $12 AND b"), "a > $12::DATE AND b");
  EXPECT_EQ(repaired("timestamp with time zone $1"), "$1::timestamp with time zone");
  EXPECT_EQ(repaired("interval $1 day"), "interval '1' day");
  EXPECT_EQ(repaired("extract($1 FROM a)"), "extract(epoch FROM a)");
  EXPECT_EQ(repaired("a + + $1"), "");
  EXPECT_EQ(repaired("no parameter"), "");
}

size_t findings(Workload workload) {
  workload.schema.emplace_back();
  return check(workload).size();
}

TEST(WorkloadCheck, WhaleDwarfsTheOtherTenants) {
  const auto tenant = [](double amount, double total, double parts, bool isolated = false) {
    return findings({.tenants = {{0, {Measure::rows, "7", amount, total, parts}, isolated}}});
  };
  EXPECT_EQ(tenant(3000, 10000, 100), 1U);
  EXPECT_EQ(tenant(3000, 10000, 100, true), 0U);
  EXPECT_EQ(tenant(4000, 10000, 3), 0U);
  EXPECT_EQ(tenant(500, 10000, 9000), 0U);
  EXPECT_EQ(tenant(90, 100, 10), 0U);
}

TEST(WorkloadCheck, SkewIsAgainstAnEvenShare) {
  EXPECT_EQ(findings({.nodes = {{Measure::statements, "a", 600, 1000, 3}}}), 1U);
  EXPECT_EQ(findings({.nodes = {{Measure::statements, "a", 600, 1000, 2}}}), 0U);
  EXPECT_EQ(findings({.nodes = {{Measure::statements, "a", 1000, 1000, 1}}}), 0U);
}

TEST(WorkloadCheck, RareStatementsAreNotReported) {
  EXPECT_EQ(
      findings({.reference_writes = {{0, "", "", 500, 0.3}, {0, "", "", 500, 0.01}, {0, "", "", 5, 1}}}), 1U);
  EXPECT_EQ(findings({.exchanges = {{kNoTable, "", "", 50, 0.3}, {0, "", "", 50, 0.01}, {0, "", "", 1, 1}}}),
            1U);
}

}  // namespace
}  // namespace colocate::core::design
