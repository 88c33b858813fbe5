"""Ordinary filled schemas, written with no thought of distribution."""

MUSIC_STORE = """
CREATE TABLE artist (artist_id int PRIMARY KEY, name text);
CREATE TABLE genre (genre_id int PRIMARY KEY, name text);
CREATE TABLE album (album_id int PRIMARY KEY, title text, artist_id int NOT NULL REFERENCES artist ON DELETE CASCADE);
CREATE TABLE track (track_id int PRIMARY KEY, name text, album_id int REFERENCES album ON DELETE CASCADE,
                    genre_id int REFERENCES genre);
CREATE TABLE media_type (media_type_id int PRIMARY KEY, name text);
ALTER TABLE track ADD media_type_id int NOT NULL REFERENCES media_type;
CREATE TABLE employee (employee_id int PRIMARY KEY, reports_to int REFERENCES employee);
CREATE TABLE customer (customer_id int PRIMARY KEY, email text, support_rep_id int REFERENCES employee);
CREATE TABLE invoice (invoice_id serial PRIMARY KEY, customer_id int NOT NULL REFERENCES customer ON DELETE CASCADE,
                      invoice_date date, total numeric);
CREATE TABLE invoice_line (invoice_line_id serial PRIMARY KEY,
                           invoice_id int NOT NULL REFERENCES invoice ON DELETE CASCADE,
                           track_id int NOT NULL REFERENCES track ON DELETE CASCADE, quantity int);
CREATE TABLE playlist (playlist_id int PRIMARY KEY, name text);
CREATE TABLE playlist_track (playlist_id int REFERENCES playlist, track_id int REFERENCES track ON DELETE CASCADE,
                             PRIMARY KEY (playlist_id, track_id));
INSERT INTO artist SELECT i, 'artist ' || i FROM generate_series(1, 9) i;
INSERT INTO genre VALUES (1, 'rock'), (2, 'jazz');
INSERT INTO media_type VALUES (1, 'mp3');
INSERT INTO album SELECT i, 'album ' || i, 1 + i % 9 FROM generate_series(1, 20) i;
INSERT INTO track SELECT i, 'track ' || i, nullif(i % 21, 0), 1 + i % 2, 1 FROM generate_series(1, 60) i;
INSERT INTO employee VALUES (1, NULL), (2, 1);
INSERT INTO customer SELECT i, i || '@example.com', 2 FROM generate_series(1, 30) i;
INSERT INTO invoice (customer_id, invoice_date, total) SELECT 1 + i % 30, date '2020-01-01' + i, i
FROM generate_series(1, 90) i;
INSERT INTO invoice_line (invoice_id, track_id, quantity)
SELECT 1 + i % 90, 1 + i % 60, 1 FROM generate_series(1, 300) i;
INSERT INTO playlist VALUES (1, 'all'), (2, 'none');
INSERT INTO playlist_track SELECT 1, track_id FROM track;
"""

MUSIC_STORE_VIEWS = """
CREATE VIEW catalogue AS
  SELECT artist_id, album_id, title, track.name FROM track JOIN album USING (album_id) JOIN artist USING (artist_id);
CREATE VIEW sales AS
  SELECT invoice_id, j.total, count(j.quantity) FROM (invoice LEFT JOIN invoice_line USING (invoice_id)) j
  GROUP BY 1, 2;
CREATE VIEW unsold AS
  SELECT name FROM track t WHERE NOT EXISTS (SELECT FROM invoice_line l WHERE l.track_id = t.track_id AND quantity > 1);
CREATE VIEW listed AS
  WITH pair AS (SELECT l.invoice_id, p.playlist_id FROM invoice_line l, playlist_track p WHERE l.track_id = p.track_id)
  SELECT * FROM pair UNION ALL SELECT invoice_id, quantity FROM invoice NATURAL FULL JOIN invoice_line;
"""

AWKWARD = r'''
CREATE SCHEMA "Sales (EU)";
CREATE SCHEMA "o'brien";
CREATE TYPE "o'brien".code AS ENUM ('a', 'b');
CREATE TABLE "Sales (EU)"."Ten""ant" ("Id" text COLLATE "C" PRIMARY KEY,
                                     referrer text REFERENCES "Sales (EU)"."Ten""ant");
CREATE TABLE "o'brien"."order" (id int PRIMARY KEY, "ten\ant" text NOT NULL REFERENCES "Sales (EU)"."Ten""ant"
                                ON DELETE CASCADE, "select" "o'brien".code, notes json, UNIQUE (id, "select"));
CREATE TABLE "line
item" (id int PRIMARY KEY, "order" int NOT NULL REFERENCES "o'brien"."order" ON DELETE CASCADE
       DEFERRABLE INITIALLY DEFERRED, sku text, touched int DEFAULT 0,
       replaces int REFERENCES "line
item" ON DELETE SET NULL);
CREATE UNIQUE INDEX "sku (lower)" ON "line
item" (lower(sku)) WHERE sku <> '';
CREATE TABLE événement (id int, at date, item int NOT NULL REFERENCES "line
item" ON DELETE CASCADE, PRIMARY KEY (id, at)) PARTITION BY RANGE (at);
CREATE TABLE événement_all PARTITION OF événement DEFAULT;
CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.touched = OLD.touched + 1; RETURN NEW; END';
CREATE TRIGGER touch BEFORE UPDATE ON "line
item" FOR EACH ROW EXECUTE FUNCTION touch();
INSERT INTO "Sales (EU)"."Ten""ant" SELECT 't' || i, nullif('t1', 't' || i) FROM generate_series(1, 6) i;
INSERT INTO "o'brien"."order" SELECT i, 't' || 1 + i % 6, 'a', '{"n":  1}' FROM generate_series(1, 12) i;
INSERT INTO "line
item" SELECT i, 1 + i % 12, 's' || i, 0, CASE WHEN i > 12 THEN i - 12 END FROM generate_series(1, 36) i;
INSERT INTO événement SELECT i, '2020-01-01', i FROM generate_series(1, 36) i;
CREATE VIEW "Sales (EU)".totals WITH (security_barrier) AS
  SELECT o.id, o."select", o.notes::text AS text, o.notes -> 'n' AS n, count(l.sku) FROM "o'brien"."order" o JOIN "line
item" l ON l."order" = o.id GROUP BY o.id;
CREATE VIEW above AS SELECT id, count FROM "Sales (EU)".totals;
CREATE MATERIALIZED VIEW skus AS SELECT l.id, l.sku, count(*) FROM "line
item" l JOIN événement e ON e.item = l.id GROUP BY l.id;
CREATE UNIQUE INDEX ON skus (id);
GRANT SELECT ON skus TO PUBLIC;
'''


def chain(levels: int) -> str:
    """Tables level0 and up, each of which knows only its parent's id."""
    script = "CREATE TABLE level0 (id int PRIMARY KEY); INSERT INTO level0 SELECT generate_series(1, 20);"
    for n in range(1, levels):
        script += f"""
            CREATE TABLE level{n} (id int PRIMARY KEY, parent_id int REFERENCES level{n - 1} ON DELETE CASCADE);
            INSERT INTO level{n} SELECT i, 1 + i * 7 % 20 FROM generate_series(1, 20) i;"""
    return script


def tree(tables: int) -> str:
    """Empty tables t0 and up, each with four children."""
    return "CREATE TABLE t0 (id int PRIMARY KEY);" + "".join(
        f"CREATE TABLE t{n} (id int PRIMARY KEY, parent_id int NOT NULL REFERENCES t{(n - 1) // 4});"
        for n in range(1, tables))
