"""What `make bench` measures. A workload's `data` names the folder whose load.sql it needs."""
import re
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Throughput:
    """A pgbench script, measured in transactions a second."""
    name: str
    title: str
    data: str
    script: str
    protocol: str = "prepared"
    few_shards: bool = False  # also run on Citus with one shard per worker
    options: tuple = ()  # for pgbench


@dataclass(frozen=True)
class Timed:
    """One psql statement, measured in milliseconds. `before` and `after` are not timed."""
    name: str
    title: str
    data: str
    script: str
    before: str = ""
    after: str = ""
    few_shards = False


CUSTOMER = "\\set id random(1, :customers)\n"
POINT_READ = CUSTOMER + "SELECT * FROM customer WHERE customer_id = :id;"
CUSTOMER_JOIN = CUSTOMER + """
SELECT c.last_name, count(*), sum(i.total) FROM customer c JOIN invoice i USING (customer_id)
WHERE c.customer_id = :id GROUP BY c.last_name;"""
ITEMS = "\n".join(f"INSERT INTO purchase_item VALUES (:tenant, :id, {n}, :product, 9.99);" for n in range(1, 6))
ORDER = f"""
\\set tenant random(1, 10000)
\\set id random(1, 1000000000000000000)
\\set product random(1, 1000)
BEGIN;
INSERT INTO purchase VALUES (:tenant, :id, now());
{ITEMS}
INSERT INTO payment VALUES (:tenant, :id, 49.95);
COMMIT;"""
NEW_ORDER = """
\\set warehouse random(1, 24)
\\set district random(1, 10)
\\set customer random(1, 300)
\\set item random(1, 4000)
CALL new_order(:warehouse, :district, :customer, :item);"""
TRANSFER = """
\\set payer random(1, 5000)
\\set payee random(1, 5000)
BEGIN;
UPDATE account SET balance = balance - 5 WHERE branch_id = :branch AND account_id = :payer;
UPDATE account SET balance = balance + 5 WHERE branch_id = :distant_branch AND account_id = :payee;
COMMIT;"""
HUNDRED_ROWS = ("\\set base random(1, 1000000)\nINSERT INTO event VALUES "
                + ", ".join(f"(:base + {n}, {n % 7}, 'event {n}')" for n in range(100)) + ";")
KEYLESS_LOOKUP = "\\set id random(1, :invoices)\nSELECT * FROM invoice WHERE invoice_id = :id;"
DAY = "\\set id random(1, 1000)\n\\set day random(0, 364)\n"
ONE_DAY = DAY + "SELECT amount FROM daily WHERE tenant = :id AND day = date '2025-01-01' + :day::int;"
LOCAL_READ = "\\set id random(1, 50000)\nSELECT * FROM local_note WHERE note_id = :id;"


TENANT = "\\set id random(1, :tenants)\n"
TEN_TABLES = "FROM link_1 t1 " + " ".join(
    f"JOIN link_{n} t{n} ON t{n}.tenant = t{n - 1}.tenant AND t{n}.id = t{n - 1}.next" for n in range(2, 11))
LONG_LIST = ", ".join(str(n * 7) for n in range(10000))


def copy_of(table: str, key: str) -> dict:
    return {"before": f"CREATE TABLE copied (LIKE {table}); SELECT create_distributed_table('copied', '{key}');",
            "after": "DROP TABLE copied;"}


def warehouse_queries() -> list[Timed]:
    text = (Path(__file__).parent / "warehouse/queries.sql").read_text()
    return [Timed(f"warehouse_{number}", f"Query {number}: {title}", "warehouse", query)
            for number, title, query in re.findall(r"^-- (\d+): (.*?)\n(.*?;)$", text, re.MULTILINE | re.DOTALL)]


MAIN = [
    Throughput("read_prepared", "Point read, prepared", "music_store", POINT_READ),
    Throughput("read_literal", "Point read, literal SQL", "music_store", POINT_READ, "simple"),
    Throughput("read_unnamed", "Point read, unnamed statement", "music_store", POINT_READ, "extended"),
    Throughput("join_prepared", "One customer's invoices, prepared", "music_store", CUSTOMER_JOIN),
    Throughput("join_literal", "One customer's invoices, literal SQL", "music_store", CUSTOMER_JOIN, "simple"),
    Throughput("update", "One-row update", "tenants", """
\\set branch random(1, 20)
\\set id random(1, 5000)
UPDATE account SET balance = balance + 1 WHERE branch_id = :branch AND account_id = :id;"""),
    Throughput("order", "An order, five items and a payment", "tenants", ORDER),
    Throughput("order_call", "The same order as one call", "tenants",
               ORDER.partition("BEGIN;")[0] + "CALL place_order(:tenant, :id, :product);"),
    Throughput("new_order_prepared", "A TPC-C-shaped new order as one call, prepared", "wholesale", NEW_ORDER),
    Throughput("new_order_literal", "The same in literal SQL", "wholesale", NEW_ORDER, "simple"),
    Throughput("transfer", "A transfer between two nodes", "tenants", TRANSFER),
    Throughput("insert_100", "100-row INSERT across nodes", "tenants", HUNDRED_ROWS, "simple"),
    Throughput("local_prepared", "Undistributed table, prepared", "tenants", LOCAL_READ),
    Throughput("local_literal", "Undistributed table, literal SQL", "tenants", LOCAL_READ, "simple"),
    Throughput("keyless_lookup", "Indexed lookup without the key", "music_store", KEYLESS_LOOKUP, few_shards=True),
    Throughput("newest", "Newest 20 invoices", "music_store",
               "SELECT * FROM invoice ORDER BY invoice_date DESC LIMIT 20;", few_shards=True),

    Timed("copy_in", "COPY in, a million rows", "tenants", "\\copy copied FROM events.tsv",
          **copy_of("event", "tenant_id")),
    Timed("copy_out", "COPY out, all lines", "music_store", "COPY invoice_line TO STDOUT;"),
    Timed("sorted_export", "Sorted export of all invoices", "music_store",
          "COPY (SELECT * FROM invoice ORDER BY total, invoice_id) TO STDOUT;"),
    Timed("grouped_scan", "Grouped scan", "music_store",
          "SELECT track_id, sum(unit_price * quantity), count(*) FROM invoice_line GROUP BY 1 ORDER BY 1;"),
    Timed("colocated_join", "Colocated join", "music_store", """
SELECT c.country, count(*), sum(i.total) FROM customer c JOIN invoice i USING (customer_id) GROUP BY 1 ORDER BY 1;"""),
    Timed("colocated_insert", "Colocated INSERT … SELECT", "music_store",
          "INSERT INTO copied SELECT * FROM invoice_line;", **copy_of("invoice_line", "invoice_id")),

    Timed("top_tracks", "Top ten tracks", "music_store", """
SELECT t.track_id, t.name, al.title, ar.name, sum(l.quantity) AS sold
FROM invoice_line l JOIN track t ON t.track_id = l.track_id JOIN album al ON al.album_id = t.album_id
  JOIN artist ar ON ar.artist_id = al.artist_id
GROUP BY 1, 2, 3, 4 ORDER BY sold DESC, 1 LIMIT 10;"""),
    Timed("customer_tracks", "One customer's tracks", "music_store", """
SELECT c.last_name, i.invoice_date, t.name
FROM customer c JOIN invoice i ON i.customer_id = c.customer_id JOIN invoice_line l ON l.invoice_id = i.invoice_id
  JOIN track t ON t.track_id = l.track_id
WHERE c.customer_id = 42 ORDER BY l.invoice_line_id;"""),
    Timed("repartition_one", "Invoices and lines, one side off its key", "music_store", """
SELECT i.billing_country, sum(l.unit_price * l.quantity)
FROM invoice i JOIN invoice_line l ON l.invoice_id = i.invoice_id GROUP BY 1 ORDER BY 1;"""),
    Timed("repartition_both", "Invoices and lines, both sides off their keys", "music_store", """
SELECT i.billing_country, sum(l.unit_price * l.quantity)
FROM invoice i JOIN invoice_line l ON l.invoice_line_id = i.invoice_id GROUP BY 1 ORDER BY 1;"""),
    Timed("rekey", "INSERT … SELECT under a new key", "music_store",
          "INSERT INTO copied SELECT * FROM invoice_line;", **copy_of("invoice_line", "track_id")),
]

ASSORTED = [
    Throughput("text_prepared", "Text key, prepared", "assorted",
               TENANT + "SELECT * FROM by_text WHERE tenant = 'tenant-' || :id;"),
    Throughput("text_literal", "Text key, literal SQL", "assorted",
               TENANT + "SELECT * FROM by_text WHERE tenant = 'tenant-:id';", "simple"),
    Throughput("uuid_update", "Update by a uuid key, literal SQL", "assorted", """
\\set id 1000000 + random(1, :tenants)
UPDATE by_uuid SET visits = visits + 1 WHERE tenant = 'a3f1c2d4-77e0-4b5c-9d1e-00000:id';""", "simple"),
    Throughput("wide_prepared", "A row of 100 columns, prepared", "assorted",
               TENANT + "SELECT * FROM wide WHERE tenant = :id / 5;"),
    Throughput("wide_unnamed", "A row of 100 columns, unnamed statement", "assorted",
               TENANT + "SELECT * FROM wide WHERE tenant = :id / 5;", "extended"),
    Throughput("one_client", "Point read, 1 client", "music_store", POINT_READ, options=("--client=1", "--jobs=1")),
    Throughput("many_clients", "Point read, 64 clients", "music_store", POINT_READ,
               options=("--client=64", "--time=8")),
    Throughput("new_connection", "A new connection's first read", "music_store", POINT_READ, "simple",
               options=("--connect",)),
    Throughput("new_connection_all", "The same without the key", "music_store", KEYLESS_LOOKUP, "simple",
               options=("--connect",)),
    Throughput("ten_prepared", "One tenant's ten-table join, prepared", "assorted",
               f"{TENANT}SELECT sum(t10.next) {TEN_TABLES} WHERE t1.tenant = :id / 10;"),
    Throughput("ten_literal", "One tenant's ten-table join, literal SQL", "assorted",
               f"{TENANT}SELECT sum(t10.next) {TEN_TABLES} WHERE t1.tenant = :id / 10;", "simple"),
    Throughput("reference_update", "Update of a reference table", "assorted",
               "\\set id random(1, 10000)\nUPDATE setting SET value = value + 1 WHERE setting_id = :id;"),
    Throughput("reference_read", "Read of a reference table", "assorted",
               "\\set id random(1, 10000)\nSELECT * FROM setting WHERE setting_id = :id;"),
    Throughput("day_prepared", "One of 365 partitions, prepared", "assorted", ONE_DAY),
    Throughput("day_literal", "One of 365 partitions, literal SQL", "assorted", ONE_DAY, "simple"),
    Throughput("year", "One tenant in all 365 partitions", "assorted",
               "\\set id random(1, 1000)\nSELECT sum(amount) FROM daily WHERE tenant = :id;"),
    Throughput("day_upsert", "Upsert into one of 365 partitions", "assorted", DAY + """
INSERT INTO daily VALUES (:id, date '2025-01-01' + :day::int, 1)
ON CONFLICT (tenant, day) DO UPDATE SET amount = daily.amount;"""),
    Throughput("plpgsql", "A PL/pgSQL loop of 100 point reads", "assorted", TENANT + "SELECT visit(:id, 100);"),

    Timed("list_key", "10,000 keys in an IN list", "assorted",
          f"SELECT count(*), sum(other) FROM by_number WHERE tenant IN ({LONG_LIST});"),
    Timed("list_other", "10,000 other values in an IN list", "assorted",
          f"SELECT count(*), sum(tenant) FROM by_number WHERE other IN ({LONG_LIST});"),
    Timed("list_rows", "1,000 pairs in an IN list", "assorted", "SELECT sum(next) FROM link_1 WHERE (tenant, id) IN ("
          + ", ".join(f"({n}, {n % 10})" for n in range(1000)) + ");"),
    Timed("list_values", "A join with 10,000 rows of VALUES", "assorted",
          f"SELECT sum(other) FROM by_number JOIN (VALUES ({LONG_LIST.replace(', ', '), (')})) v (n) ON tenant = n;"),
    Timed("ten_tables", "Ten-table join of all tenants", "assorted", f"SELECT sum(t10.next) {TEN_TABLES};"),
    Timed("all_days", "A sum over 365 partitions", "assorted", "SELECT day, sum(amount) FROM daily GROUP BY 1;"),
    Timed("wide_export", "Export of wide rows", "assorted", "SELECT * FROM wide;"),
    Timed("reference_bulk", "Update of 10,000 reference rows", "assorted", "UPDATE setting SET value = value + 1;"),
    Timed("update_all", "Update of every row", "assorted", "UPDATE by_text SET visits = visits + 1;"),
    Timed("update_days", "Update of 365 partitions", "assorted", "UPDATE daily SET amount = amount;"),
    Timed("upsert_many", "Upsert of 10,000 rows", "assorted", """
INSERT INTO by_text SELECT 'tenant-' || n, 0 FROM generate_series(1, 10000) n
ON CONFLICT (tenant) DO UPDATE SET visits = by_text.visits + 1;"""),
    Timed("insert_serial", "Colocated INSERT … SELECT with a serial column", "assorted",
          "INSERT INTO numbered (tenant) SELECT tenant FROM by_number;",
          before="CREATE TABLE numbered (id bigserial, tenant int); "
                 "SELECT create_distributed_table('numbered', 'tenant');", after="DROP TABLE numbered;"),
]

WAREHOUSE = warehouse_queries()
WORKLOADS = MAIN + ASSORTED + WAREHOUSE
