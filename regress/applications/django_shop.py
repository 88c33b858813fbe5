"""A multi-tenant shop in Django. Run with the connection in PG* variables; any failed assertion ends it."""
import os

import django
from django.conf import settings

settings.configure(
    USE_TZ=True, DEFAULT_AUTO_FIELD="django.db.models.BigAutoField",
    INSTALLED_APPS=["django.contrib.contenttypes", "django.contrib.auth", "shop"],
    DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}})
django.setup()

import unittest  # noqa: E402

from django.contrib.auth.models import User  # noqa: E402
from django.core.management import call_command  # noqa: E402
from django.db import IntegrityError, connection, models, transaction  # noqa: E402
from django.db.models import Count, Exists, F, OuterRef, Subquery, Sum  # noqa: E402
from shop.models import Product, Tenant  # noqa: E402


def sql(statement):
    with connection.cursor() as cursor:
        cursor.execute(statement)
        return cursor.fetchall() if cursor.description else None


def setUpModule():
    call_command("migrate", "auth", "0005", verbosity=0)
    with connection.schema_editor() as editor:
        editor.create_model(Tenant)
        editor.create_model(Product)
    tenant = Tenant.objects.create(name="before distribution")
    Product.objects.create(tenant=tenant, code="old")
    with transaction.atomic():
        sql("ALTER TABLE shop_product DROP CONSTRAINT shop_product_pkey, ADD PRIMARY KEY (tenant_id, id)")
        sql("SELECT create_reference_table('auth_user')")
        sql("SELECT create_distributed_table('shop_tenant', 'id')")
        sql("SELECT create_distributed_table('shop_product', 'tenant_id')")
    call_command("migrate", verbosity=0)


class Shop(unittest.TestCase):
    def setUp(self):
        Tenant.objects.all().delete()
        User.objects.all().delete()
        self.user = User.objects.create(username="ann")
        self.tenants = Tenant.objects.bulk_create(Tenant(name=f"t{n}") for n in range(8))
        self.products = Product.objects.bulk_create(
            Product(tenant=self.tenants[n % 8], owner=self.user, code=f"c{n}", price=n + 1) for n in range(40))

    def test_rows_are_spread(self):
        self.assertEqual(sql("SELECT count(*) FROM colocate.node_sizes('shop_product') WHERE bytes > 0"), [(2,)])

    def test_bulk_create_gives_each_object_its_own_id(self):
        self.assertEqual({p.pk: p.code for p in self.products}, dict(Product.objects.values_list("pk", "code")))

    def test_save(self):
        product = Product.objects.get(code="c3")
        product.details = {"colour": "red"}
        product.save()
        for tenant in self.tenants:
            product.tenant = tenant
            product.save()
            self.assertEqual(tenant.product_set.get(details__colour="red").pk, product.pk)

    def test_bulk_update_and_upsert(self):
        for product in self.products:
            product.price *= 2
        Product.objects.bulk_update(self.products, ["price"])
        Product.objects.bulk_create([Product(tenant=t, code="c0") for t in self.tenants], ignore_conflicts=True)
        Product.objects.update_or_create(tenant=self.tenants[1], code="c0", defaults={"price": 11})
        self.assertEqual(Product.objects.aggregate(Sum("price")), {"price__sum": 1640 + 7 + 10})

    def test_subqueries(self):
        own = Product.objects.filter(tenant=OuterRef("pk"))
        dearest = Tenant.objects.annotate(top=Subquery(own.order_by("-price").values("price")[:1]))
        self.assertEqual([tenant.top for tenant in dearest.order_by("pk")], list(range(33, 41)))
        self.assertEqual(Tenant.objects.filter(Exists(own.filter(price__gt=37))).count(), 3)
        self.assertEqual([t.n for t in Tenant.objects.annotate(n=Count("product"))], [5] * 8)
        self.assertEqual(User.objects.annotate(n=Count("product")).get().n, 40)
        self.assertEqual(Product.objects.filter(tenant__name="t1").update(price=F("price") + 1), 5)
        self.assertEqual(Product.objects.select_related("tenant", "owner").get(code="c9").tenant.name, "t1")

    def test_row_locks(self):
        other = connection.copy()
        self.addCleanup(other.close)
        with transaction.atomic():
            self.assertEqual(len(Product.objects.select_for_update().filter(price__lte=10)), 10)
            with other.cursor() as cursor:
                cursor.execute("SELECT id FROM shop_product FOR UPDATE SKIP LOCKED")
                self.assertEqual(cursor.rowcount, 30)

    def test_nested_savepoints(self):
        with transaction.atomic():
            Product.objects.update(price=5)
            with self.assertRaises(IntegrityError), transaction.atomic():
                Product.objects.update(price=6)
                with transaction.atomic():
                    Product.objects.filter(tenant=self.tenants[0]).delete()
                Product.objects.update(price=0)
            self.assertEqual(Product.objects.filter(price=5).count(), 40)

    def test_server_side_cursor(self):
        for block in transaction.atomic(), self.subTest("held"):
            with block:
                seen = []
                for product in Product.objects.order_by("price").iterator(chunk_size=7):
                    seen.append(product.code)
                    product.save()
                self.assertEqual(seen, [f"c{n}" for n in range(40)])

    def test_cascades(self):
        self.tenants[0].delete()
        self.user.delete()
        self.assertEqual(Product.objects.filter(owner=None).count(), 35)

    def test_integrity_errors_name_the_constraint(self):
        tenant = self.tenants[0]
        for name, fields in [("one_code_per_tenant", {"code": "c0"}), ("price_is_positive", {"price": 0}),
                             ("shop_product_owner_id_", {"owner_id": 0})]:
            with self.assertRaises(IntegrityError) as raised, transaction.atomic():
                Product.objects.create(tenant=tenant, **fields)
            self.assertTrue(raised.exception.__cause__.diag.constraint_name.startswith(name), raised.exception)

    def test_migration_after_distribution(self):
        def field(kind, **options):
            made = kind(**options)
            made.set_attributes_from_name("note")
            made.model = Product
            return made

        short = field(models.CharField, max_length=5, default="new")
        long = field(models.TextField, db_index=True, null=True)
        reviewer = field(models.ForeignKey, to=User, on_delete=models.CASCADE, null=True)
        with connection.schema_editor() as editor:
            editor.add_field(Product, short)
            editor.alter_field(Product, short, long)
        self.assertEqual(sql("SELECT note, count(*) FROM shop_product GROUP BY 1"), [("new", 40)])
        with connection.schema_editor() as editor:
            editor.remove_field(Product, long)
        with connection.schema_editor() as editor:
            editor.add_field(Product, reviewer)
        with connection.schema_editor() as editor:
            editor.remove_field(Product, reviewer)


unittest.main()
