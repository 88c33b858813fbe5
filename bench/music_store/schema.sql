-- The Music Store. Each primary key starts with the column that distribute.sql makes the table's key.
CREATE TABLE genre (genre_id int PRIMARY KEY, name text NOT NULL);
CREATE TABLE media_type (media_type_id int PRIMARY KEY, name text NOT NULL);

CREATE TABLE artist (artist_id int PRIMARY KEY, name text NOT NULL);
CREATE TABLE album (
  artist_id int,
  album_id int,
  title text NOT NULL,
  PRIMARY KEY (artist_id, album_id)
);
CREATE TABLE track (
  album_id int,
  track_id int,
  name text NOT NULL,
  genre_id int NOT NULL,
  media_type_id int NOT NULL,
  milliseconds int NOT NULL,
  unit_price numeric(10, 2) NOT NULL,
  PRIMARY KEY (album_id, track_id)
);

CREATE TABLE employee (employee_id int PRIMARY KEY, name text NOT NULL, title text NOT NULL, reports_to int);
CREATE TABLE customer (
  customer_id int PRIMARY KEY,
  first_name text NOT NULL,
  last_name text NOT NULL,
  email text NOT NULL,
  country text NOT NULL,
  support_rep_id int
);
CREATE TABLE invoice (
  customer_id int,
  invoice_id int,
  invoice_date timestamp NOT NULL,
  billing_country text NOT NULL,
  total numeric(10, 2) NOT NULL,
  PRIMARY KEY (customer_id, invoice_id)
);
CREATE TABLE invoice_line (
  invoice_id int,
  invoice_line_id int,
  track_id int NOT NULL,
  unit_price numeric(10, 2) NOT NULL,
  quantity int NOT NULL,
  PRIMARY KEY (invoice_id, invoice_line_id)
);

CREATE TABLE playlist (playlist_id int PRIMARY KEY, name text NOT NULL);
CREATE TABLE playlist_track (playlist_id int, track_id int, PRIMARY KEY (playlist_id, track_id));
