#include <gtest/gtest.h>

#include "colocate/core/design_check.hpp"
#include "colocate/core/design_plan.hpp"
#include "colocate/core/design_sql.hpp"

namespace colocate::core::design {
namespace {

using Names = std::vector<std::string>;

class DesignTest : public testing::Test {
 protected:
  // The first column is the primary key. A name that ends in ? may be NULL.
  TableId table(const std::string& name, const Names& columns) {
    Table& added = schema.emplace_back();
    added.name = added.label = added.sql = name;
    for (std::string column : columns) {
      const bool nullable = column.ends_with('?');
      if (nullable) column.pop_back();
      added.columns.push_back({column, column, "integer", 1, !nullable, "-1"});
    }
    added.indexes.push_back({Index::Kind::primary, name + "_pkey", {0}, "PRIMARY KEY (" + columns[0] + ")"});
    return schema.size() - 1;
  }

  ForeignKey& link(TableId child, const Columns& columns, TableId parent, const Columns& referenced = {0}) {
    auto& keys = schema[child].foreign_keys;
    return keys.emplace_back(ForeignKey{"fk" + std::to_string(keys.size()), parent, columns, referenced});
  }

  void distribute(TableId id, size_t column, GroupId group, bool pending = false) {
    schema[id].placement = Placement::distributed;
    schema[id].key = {column};
    schema[id].group = group;
    schema[id].pending = pending;
  }

  // "table: sql" for each finding with this code.
  Names found(const std::string& code, std::optional<TableId> root = {}) {
    Names lines;
    for (const Finding& finding : check(derive(schema, root), 1000)) {
      if (finding.code == code) lines.push_back(schema[finding.table].name + ": " + finding.sql);
    }
    return lines;
  }

  std::string script(bool answer) {
    const Design design = derive(schema, 0);
    std::vector<Question> asked = questions(design);
    for (Question& question : asked) question.answer = answer;
    std::string text;
    for (const Step& step : plan(design, asked, {})) text += step.sql + " -- " + step.why + "\n";
    return text;
  }

  Schema schema;
};

#define EXPECT_HAS(text, part) EXPECT_NE((text).find(part), std::string::npos) << (text)

TEST_F(DesignTest, UnrelatedTablesHaveNoRoot) {
  table("a", {"id"});
  EXPECT_TRUE(check(derive(schema, {}), 0).empty());
  EXPECT_TRUE(plan(derive(schema, {}), {}, {}).empty());
}

TEST_F(DesignTest, RootOfAChainIsItsTop) {
  for (int i = 0; i < 12; ++i) table("t" + std::to_string(i), {"id", "parent_id"});
  for (TableId id = 0; id < 11; ++id) link(id, {1}, id + 1);
  const Design design = derive(schema, {});
  EXPECT_EQ(design.keyed.front(), 11U);
  EXPECT_EQ(column_list(design.schema[10], design.targets[10].key), "parent_id");
  EXPECT_EQ(column_list(design.schema[0], design.targets[0].key), "t11_id");
  EXPECT_EQ(found("missing_key_column").size(), 10U);
}

TEST_F(DesignTest, ForeignKeyGetsTheKeyFirstAndKeepsItsActions) {
  const TableId tenant = table("tenant", {"id"});
  const TableId project = table("project", {"id", "tenant_id"});
  const TableId task = table("task", {"id", "project_id?", "tenant_id"});
  link(project, {1}, tenant);
  ForeignKey& key = link(task, {1}, project);
  key.on_delete = Action::set_null;
  key.on_update = Action::cascade;
  key.deferrable = true;
  EXPECT_EQ(found("missing_key_column"), Names{});
  EXPECT_EQ(
      found("foreign_key_without_key"),
      Names{"task: ALTER TABLE task DROP CONSTRAINT fk0;\nALTER TABLE task ADD CONSTRAINT fk0 FOREIGN KEY "
            "(tenant_id, project_id) REFERENCES project (tenant_id, id) ON UPDATE CASCADE ON DELETE SET NULL "
            "(project_id) DEFERRABLE;"});
  EXPECT_EQ(found("can_follow"), Names{"tenant: SELECT create_distributed_table('tenant', 'id');"});
}

TEST_F(DesignTest, CycleThroughTheRootEnds) {
  const TableId tenant = table("tenant", {"id", "owner_id?"});
  const TableId member = table("member", {"id", "tenant_id"});
  link(tenant, {1}, member);
  link(member, {1}, tenant);
  EXPECT_HAS(script(false), "FOREIGN KEY (id, owner_id) REFERENCES member (tenant_id, id)");
}

TEST_F(DesignTest, QuotedParenthesisIsNotTheColumnList) {
  const TableId tenant = table("tenant", {"id", "email"});
  schema[tenant].schema_sql = "s";
  schema[tenant].indexes.push_back(
      {Index::Kind::unique_index, "\"a(\"", {1}, "CREATE UNIQUE INDEX \"a(\" ON tenant USING btree (email)"});
  EXPECT_EQ(
      found("blocked", tenant),
      Names{"tenant: DROP INDEX s.\"a(\";\nCREATE UNIQUE INDEX \"a(\" ON tenant USING btree (id, email);"});
}

TEST_F(DesignTest, LookupTablesBecomeReferencesParentsFirst) {
  const TableId shop = table("shop", {"id", "city_id"});
  const TableId city = table("city", {"id", "country_id"});
  link(shop, {1}, city);
  link(city, {1}, table("country", {"id"}));
  EXPECT_EQ(
      found("should_be_reference", shop),
      (Names{"country: SELECT create_reference_table('country');",
             "city: SELECT create_reference_table('country');\nSELECT create_reference_table('city');"}));
}

TEST_F(DesignTest, BuyerAndSellerAreTwoRoots) {
  const TableId person = table("person", {"id"});
  const TableId sale = table("sale", {"id", "buyer_id", "seller_id"});
  link(sale, {1}, person);
  link(sale, {2}, person);
  EXPECT_EQ(found("two_roots"), Names{"sale: ALTER TABLE sale DROP CONSTRAINT fk1;"});
  EXPECT_HAS(script(false), "DROP CONSTRAINT fk1; -- Drops foreign key fk1 of sale for good");
}

TEST_F(DesignTest, SecondParentStaysUnlessRowsCrossTenants) {
  const TableId bank = table("bank", {"id"});
  const TableId account = table("account", {"id", "bank_id"});
  const TableId transfer = table("transfer", {"id", "source", "target"});
  link(account, {1}, bank);
  link(transfer, {1}, account);
  link(transfer, {2}, account);
  EXPECT_HAS(script(false), "FOREIGN KEY (bank_id, target)");
  EXPECT_HAS(script(true), "fk1 of transfer for good");
}

TEST_F(DesignTest, RowsWithoutATenantAreKept) {
  const TableId artist = table("artist", {"id"});
  const TableId album = table("album", {"id", "artist_id"});
  link(album, {1}, artist);
  link(table("track", {"id", "album_id?"}), {1}, album);
  EXPECT_HAS(script(true), "UPDATE track SET artist_id = -1 WHERE artist_id IS NULL;");
  schema[album].columns[1].not_null = false;
  EXPECT_HAS(script(true), "ADD CONSTRAINT track_pkey UNIQUE NULLS NOT DISTINCT (artist_id, id)");
  EXPECT_HAS(script(false), "ADD CONSTRAINT track_pkey PRIMARY KEY (artist_id, id)");
}

TEST_F(DesignTest, SameKeyInAnotherGroupHasLostColocation) {
  distribute(table("a", {"shop_id"}), 0, 1);
  distribute(table("b", {"shop_id"}), 0, 2);
  distribute(table("c", {"shop_id"}), 0, 2);
  distribute(table("unrelated", {"id"}), 0, 3);
  EXPECT_EQ(found("lost_colocation"), Names{"a: SELECT alter_distributed_table('a', colocate_with => 'b');"});
}

TEST_F(DesignTest, PendingTableWaitsForItsParent) {
  const TableId shop = table("shop", {"id"});
  const TableId till = table("till", {"shop_id"});
  link(till, {0}, shop);
  distribute(till, 0, 1, true);
  EXPECT_EQ(found("lost_colocation"),
            Names{"till: SELECT create_distributed_table('shop', 'id', colocate_with => 'till');"});
}

TEST_F(DesignTest, SizeAndUpkeepWarnings) {
  const TableId shop = table("shop", {"id"});
  const TableId log = table("log", {"at", "shop_id", "kind_id"});
  const TableId kind = table("kind", {"id"});
  link(log, {1}, shop);
  link(log, {2}, kind);
  schema[log].indexes = {{Index::Kind::plain, "i", {2, 1}}};
  schema[log].has_replica_identity = false;
  schema[log].bytes = schema[kind].bytes = 1001;
  schema[kind].placement = Placement::reference;
  EXPECT_EQ(found("big_on_home"),
            Names{"log: SELECT create_distributed_table('log', 'shop_id', colocate_with => 'shop');"});
  EXPECT_EQ(found("reference_table_large"), Names{"kind: "});
  EXPECT_EQ(found("no_primary_key"), Names{"log: "});
  EXPECT_EQ(found("key_not_indexed"), Names{"log: CREATE INDEX ON log (shop_id);"});
  EXPECT_EQ(found("foreign_key_not_indexed"), Names{"log: CREATE INDEX ON log (shop_id);"});
}

TEST(DesignSql, LiteralsHoldQuotesAndBackslashes) {
  EXPECT_EQ(quote_literal("it's"), "'it''s'");
  EXPECT_EQ(quote_literal("a\\b"), "E'a\\\\b'");
}

}  // namespace
}  // namespace colocate::core::design
