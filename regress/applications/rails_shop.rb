# A multi-tenant shop in ActiveRecord. Run with the connection in PG* variables.
require "active_record"
require "minitest/autorun"

ActiveRecord::Base.establish_connection(adapter: "postgresql")
ActiveRecord::Migration.verbose = false

ActiveRecord::Schema.define(version: 1) do
  create_table(:users) { |t| t.string :name }
  create_table(:tenants) { |t| t.string :name }
  create_table :products do |t|
    t.references :tenant, null: false, foreign_key: { on_delete: :cascade }
    t.references :user, foreign_key: { on_delete: :nullify, name: "product_has_user" }
    t.string :code
    t.integer :price, default: 1
    t.integer :lock_version, default: 0
    t.index %i[tenant_id code], unique: true, name: "one_code_per_tenant"
  end
  execute "INSERT INTO tenants DEFAULT VALUES; INSERT INTO products (tenant_id) SELECT id FROM tenants"
  transaction do
    execute "ALTER TABLE products DROP CONSTRAINT products_pkey, ADD PRIMARY KEY (tenant_id, id)"
    execute "SELECT create_reference_table('users')"
    execute "SELECT create_distributed_table('tenants', 'id')"
    execute "SELECT create_distributed_table('products', 'tenant_id')"
  end
  transaction do
    add_column :products, :note, :string, default: "new"
    add_timestamps :products, default: -> { "now()" }
    change_column :products, :note, :text
    rename_column :products, :note, :remark
    add_check_constraint :products, "price > 0", name: "price_is_positive"
  end
  add_index :products, :price, algorithm: :concurrently
end

class User < ActiveRecord::Base
  has_many :products
end

class Tenant < ActiveRecord::Base
  has_many :products
end

class Product < ActiveRecord::Base
  self.primary_key = :id
  belongs_to :tenant
  belongs_to :user
end

class ShopTest < Minitest::Test
  def setup
    Tenant.delete_all
    User.delete_all
    @user = User.create!(name: "ann")
    @tenants = (0...8).map { |n| Tenant.create!(name: "t#{n}") }
    rows = (0...40).map { |n| { tenant_id: @tenants[n % 8].id, user_id: @user.id, code: "c#{n}", price: n + 1 } }
    @ids = Product.insert_all(rows, returning: :id, unique_by: :one_code_per_tenant).rows.flatten
  end

  def test_bulk_insert_returns_ids_in_order
    assert_equal (0...40).map { |n| "c#{n}" }, Product.find(@ids).map(&:code)
  end

  def test_save
    product = Product.find_by!(code: "c3")
    stale = Product.find(product.id)
    @tenants.each do |tenant|
      product.update!(tenant: tenant)
      assert_equal product, tenant.products.find_by(code: "c3")
    end
    assert_raises(ActiveRecord::StaleObjectError) { stale.update!(price: 9) }
  end

  def test_upsert
    Product.upsert_all(@tenants.map { |t| { tenant_id: t.id, code: "c0", price: 100 } }, unique_by: :one_code_per_tenant)
    assert_equal [47, 8], [Product.count, Product.where(price: 100).count]
  end

  def test_queries
    assert_equal 3, Tenant.where(id: Product.where("price > 37").select(:tenant_id)).count
    assert_equal [5] * 8, Tenant.joins(:products).group(:id).count.values
    assert_equal [5, 5], Tenant.eager_load(:products).order(:name).limit(2).map { |t| t.products.size }
    assert_equal @ids, Product.find_each(batch_size: 7).map(&:id)
    assert_equal 3, Product.order(:price).limit(3).update_all(remark: "cheap")
  end

  def test_locks_and_savepoints
    Product.transaction do
      Product.lock.find(@ids.first).increment!(:price, 10)
      Product.transaction(requires_new: true) do
        Product.delete_all
        raise ActiveRecord::Rollback
      end
      free = Thread.new { Product.lock("FOR UPDATE SKIP LOCKED").pluck(:id) }.value
      assert_equal @ids.drop(1), free.sort
    end
    assert_equal 830, Product.sum(:price)
  end

  def test_server_side_cursor
    Product.transaction do
      Product.connection.execute("DECLARE dearest CURSOR FOR #{Product.order(price: :desc).to_sql}")
      batches = Array.new(5) { Product.find_by_sql("FETCH 8 FROM dearest").each { |product| product.update!(remark: "seen") } }
      assert_equal @ids.reverse, batches.flatten.map(&:id)
    end
    assert_equal 40, Product.where(remark: "seen").count
  end

  def test_cascades
    @tenants.first.destroy!
    @user.destroy!
    assert_equal [35, 35], [Product.count, Product.where(user: nil).count]
  end

  def test_errors_name_the_constraint
    products = @tenants.first.products
    assert_match "one_code_per_tenant", assert_raises(ActiveRecord::RecordNotUnique) { products.create!(code: "c0") }.message
    assert_match "product_has_user", assert_raises(ActiveRecord::InvalidForeignKey) { products.create!(user_id: 0) }.message
    assert_match "price_is_positive", assert_raises(ActiveRecord::StatementInvalid) { products.create!(price: 0) }.message
  end

  # As when fixtures are loaded, which takes a superuser.
  def test_without_referential_integrity
    ActiveRecord::Base.establish_connection(adapter: "postgresql", username: "postgres")
    connection = Product.connection
    connection.disable_referential_integrity do
      User.create!(id: 900)
      Product.new(id: 9000, tenant_id: 900).save!(validate: false)
      Tenant.create!(id: 900)
    end
    connection.reset_pk_sequence!("tenants")
    assert_equal 901, Tenant.create!.id
    @tenants.each { |tenant| tenant.products.create!(user_id: 900) }
    connection.truncate_tables("products", "tenants", "users")
    assert_equal 0, Product.count
  ensure
    ActiveRecord::Base.establish_connection(adapter: "postgresql")
  end
end
