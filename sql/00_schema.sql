\echo Use "CREATE EXTENSION colocate" to load this file. \quit

CREATE SCHEMA colocate;
GRANT USAGE ON SCHEMA colocate TO PUBLIC;
