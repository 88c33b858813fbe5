-- A schema shaped like TPC-H's, with data generated here. It is not the TPC-H benchmark.
-- At :scale 1 there are 300,000 orders and 1.2 million lines.
SELECT greatest(round(2000 * :scale), 25) AS suppliers, greatest(round(40000 * :scale), 100) AS parts,
       greatest(round(30000 * :scale), 100) AS customers, round(300000 * :scale) AS orders \gset

CREATE TABLE region (r_regionkey int PRIMARY KEY, r_name text);
CREATE TABLE nation (n_nationkey int PRIMARY KEY, n_name text, n_regionkey int);
CREATE TABLE supplier (s_suppkey int PRIMARY KEY, s_name text, s_address text, s_nationkey int, s_phone text,
  s_acctbal numeric(12, 2), s_comment text);
CREATE TABLE customer (c_custkey int PRIMARY KEY, c_name text, c_address text, c_nationkey int, c_phone text,
  c_acctbal numeric(12, 2), c_mktsegment text, c_comment text);
CREATE TABLE part (p_partkey int PRIMARY KEY, p_name text, p_mfgr text, p_brand text, p_type text, p_size int,
  p_container text, p_retailprice numeric(12, 2));
CREATE TABLE partsupp (ps_partkey int, ps_suppkey int, ps_availqty int, ps_supplycost numeric(12, 2),
  ps_comment text, PRIMARY KEY (ps_partkey, ps_suppkey));
CREATE TABLE orders (o_orderkey int PRIMARY KEY, o_custkey int, o_orderstatus text, o_totalprice numeric(12, 2),
  o_orderdate date, o_orderpriority text, o_shippriority int, o_comment text);
CREATE TABLE lineitem (l_orderkey int, l_linenumber int, l_partkey int, l_suppkey int, l_quantity numeric(12, 2),
  l_extendedprice numeric(12, 2), l_discount numeric(12, 2), l_tax numeric(12, 2), l_returnflag text,
  l_linestatus text, l_shipdate date, l_commitdate date, l_receiptdate date, l_shipinstruct text, l_shipmode text,
  l_comment text, PRIMARY KEY (l_orderkey, l_linenumber));

SELECT create_reference_table('region');
SELECT create_reference_table('nation');
SELECT create_reference_table('supplier');
SELECT create_distributed_table('customer', 'c_custkey');
SELECT create_distributed_table('part', 'p_partkey');
SELECT create_distributed_table('partsupp', 'ps_partkey');
SELECT create_distributed_table('orders', 'o_orderkey');
SELECT create_distributed_table('lineitem', 'l_orderkey');

\ir ../pseudorandom.sql

CREATE FUNCTION pg_temp.phone(n int, nation int) RETURNS text LANGUAGE sql IMMUTABLE
RETURN (10 + nation)::text || '-' || (99 + pg_temp.pick(n, 1, 900))::text || '-' || (999 + pg_temp.pick(n, 2, 9000))::text;

CREATE FUNCTION pg_temp.order_date(n int) RETURNS date LANGUAGE sql IMMUTABLE
RETURN date '1991-12-31' + pg_temp.pick(n, 3, 2400);

-- Each part has four suppliers.
CREATE FUNCTION pg_temp.supplier_of(part int, choice int, suppliers int) RETURNS int LANGUAGE sql IMMUTABLE
RETURN 1 + (part + choice * (suppliers / 4)) % suppliers;

INSERT INTO region VALUES (0, 'AFRICA'), (1, 'AMERICA'), (2, 'ASIA'), (3, 'EUROPE'), (4, 'MIDDLE EAST');
INSERT INTO nation
SELECT n - 1, name, (n - 1) / 5
FROM unnest('{GHANA,KENYA,MOROCCO,NIGERIA,SENEGAL,BRAZIL,CANADA,CHILE,MEXICO,PERU,CHINA,INDIA,JAPAN,KOREA,NEPAL,
              FRANCE,GERMANY,ITALY,POLAND,SPAIN,EGYPT,IRAQ,JORDAN,OMAN,QATAR}'::text[]) WITH ORDINALITY AS t (name, n);

INSERT INTO supplier
SELECT n, 'Supplier#' || lpad(n::text, 9, '0'), left(md5(n::text), 20), n % 25, pg_temp.phone(n, n % 25),
       pg_temp.pick(n, 4, 1100000) / 100.0 - 1000,
       CASE WHEN n % 200 = 7 THEN 'Customer has made Complaints' ELSE md5(n::text) END
FROM generate_series(1, :suppliers) n;

INSERT INTO customer
SELECT n, 'Customer#' || lpad(n::text, 9, '0'), left(md5(n::text), 20), nation, pg_temp.phone(n, nation),
       pg_temp.pick(n, 5, 1100000) / 100.0 - 1000,
       pg_temp.word(n, 6, '{AUTOMOBILE,BUILDING,FURNITURE,HOUSEHOLD,MACHINERY}'), repeat(md5(n::text), 2)
FROM generate_series(1, :customers) n, LATERAL (SELECT pg_temp.pick(n, 7, 25) - 1) t (nation);

INSERT INTO part
SELECT n, pg_temp.word(n, 8, colours) || ' ' || pg_temp.word(n, 9, colours), 'Manufacturer#' || pg_temp.pick(n, 10, 5),
       'Brand#' || pg_temp.pick(n, 10, 5) || pg_temp.pick(n, 11, 5),
       concat_ws(' ', pg_temp.word(n, 12, '{STANDARD,SMALL,MEDIUM,LARGE,ECONOMY,PROMO}'),
                 pg_temp.word(n, 13, '{ANODIZED,BURNISHED,PLATED,POLISHED,BRUSHED}'),
                 pg_temp.word(n, 14, '{TIN,NICKEL,BRASS,STEEL,COPPER}')),
       pg_temp.pick(n, 15, 50),
       pg_temp.word(n, 16, '{SM,MED,LG,JUMBO,WRAP}') || ' ' || pg_temp.word(n, 17, '{CASE,BOX,BAG,JAR,PKG,PACK,CAN,DRUM}'),
       900 + n % 1000
FROM generate_series(1, :parts) n,
     CAST('{amber,azure,beige,black,blue,bronze,brown,coral,cream,cyan,forest,gold,green,grey,indigo,ivory,jade,khaki,
            lemon,lilac,lime,maroon,mint,navy,ochre,olive,orange,peach,pink,plum,red,rose,ruby,rust,sand,silver,
            slate,tan,teal,white}' AS text[]) colours;

INSERT INTO partsupp
SELECT n, pg_temp.supplier_of(n, choice, :suppliers), pg_temp.pick(4 * n + choice, 18, 9999),
       pg_temp.pick(4 * n + choice, 19, 100000) / 100.0, repeat(md5(n::text), 3)
FROM generate_series(1, :parts) n, generate_series(0, 3) choice;

-- A third of the customers never order.
INSERT INTO orders
SELECT n, 3 * pg_temp.pick(n, 20, :customers / 3) - pg_temp.pick(n, 21, 2),
       CASE WHEN pg_temp.order_date(n) < '1995-04-01' THEN 'F' ELSE 'O' END, pg_temp.pick(n, 22, 40000000) / 100.0,
       pg_temp.order_date(n), pg_temp.word(n, 23, '{1-URGENT,2-HIGH,3-MEDIUM,4-NOT SPECIFIED,5-LOW}'), 0,
       CASE WHEN n % 100 = 0 THEN 'special packing requests ' ELSE '' END || md5(n::text)
FROM generate_series(1, :orders) n;

INSERT INTO lineitem
SELECT n, line, part, pg_temp.supplier_of(part, pg_temp.pick(id, 24, 4) - 1, :suppliers), quantity,
       quantity * (900 + part % 1000), (pg_temp.pick(id, 25, 11) - 1) * 0.01, (pg_temp.pick(id, 26, 9) - 1) * 0.01,
       CASE WHEN shipped < '1995-06-01' THEN pg_temp.word(id, 27, '{R,A}') ELSE 'N' END,
       CASE WHEN shipped < '1995-06-18' THEN 'F' ELSE 'O' END,
       shipped, pg_temp.order_date(n) + 29 + pg_temp.pick(id, 28, 61), shipped + pg_temp.pick(id, 29, 30),
       pg_temp.word(id, 30, '{DELIVER IN PERSON,COLLECT COD,NONE,TAKE BACK RETURN}'),
       pg_temp.word(id, 31, '{AIR,REG AIR,RAIL,SHIP,TRUCK,MAIL,FOB}'), left(md5(id::text), 26)
FROM generate_series(1, :orders) n, generate_series(1, 1 + n % 7) line, LATERAL (SELECT 8 * n + line) i (id),
     LATERAL (SELECT pg_temp.pick(id, 32, :parts), pg_temp.pick(id, 33, 50),
                     pg_temp.order_date(n) + pg_temp.pick(id, 34, 121)) t (part, quantity, shipped);

CREATE INDEX ON lineitem (l_partkey, l_suppkey);
CREATE INDEX ON orders (o_custkey);
VACUUM ANALYZE region, nation, supplier, customer, part, partsupp, orders, lineitem;
