-- A number from 1 to `bound` that depends only on `n` and `salt`.
CREATE FUNCTION pg_temp.pick(n int, salt int, bound int) RETURNS int LANGUAGE sql IMMUTABLE
RETURN 1 + (hashint4extended(n, salt) & 2147483647)::int % bound;

CREATE FUNCTION pg_temp.word(n int, salt int, words text[]) RETURNS text LANGUAGE sql IMMUTABLE
RETURN words[pg_temp.pick(n, salt, cardinality(words))];
