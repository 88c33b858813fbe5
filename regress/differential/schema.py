"""Tables, their placements and their rows. All tables have the same column names, in different orders."""
import random
from dataclasses import dataclass

TYPES = {"k": "int", "id": "int", "a": "int", "b": "int", "s": "text", "n": "numeric", "d": "date", "f": "bool",
         "e": "mood"}
DECLARATIONS = {"k": ["int", "int", "bigint", "smallint"], "b": ["bigint"], "s": ["text", "varchar(200)"],
                "n": ["numeric(12, 2)"]}
VALUES = {
    "int": [str(n) for n in [*range(13), *range(1, 6), -1]],
    "text": ["'a'", "'b'", "'ab'", "'B'", "''", "'1'", "'2'", "'it''s'", "'é'", "'a\\b'", "'%'"],
    "numeric": ["1.00", "0.00", "2.00", "2.50", "3.00", "-1.25", "7.00", "10.10"],
    "date": [f"'2024-{month:02}-{day:02}'" for month in (1, 2, 7) for day in (1, 15, 29)],
    "bool": ["true", "false"],
    "mood": ["'sad'", "'calm'", "'glad'"],
}
SHARED_OBJECTS = """CREATE TYPE mood AS ENUM ('sad', 'calm', 'glad');
CREATE SEQUENCE fired;
CREATE FUNCTION count_row() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM nextval('fired'); RETURN NEW; END $$"""
REFERENCE, LOCAL, ONE_NODE = "reference", "local", "one node"


@dataclass
class Table:
    name: str
    columns: dict[str, str]  # each name's declared type
    placement: str  # the key's columns, or one of the three words above
    primary_key: list[str]
    definition: list[str]
    distribution: list[str]
    distribute_when_filled: bool

    @property
    def key(self) -> list[str]:
        return ["k"] if self.placement in (REFERENCE, LOCAL, ONE_NODE) else self.placement.split(",")

    def insert(self, rows: list[str]) -> list[str]:
        return [f"INSERT INTO {self.name} VALUES {', '.join(rows)}"] if rows else []

    def set_up(self, rows: list[str]) -> list[str]:
        if self.distribute_when_filled:
            return self.definition + self.insert(rows) + self.distribution
        return self.definition + self.distribution + self.insert(rows)


def distribution(name: str, placement: str, rng: random.Random) -> list[str]:
    if placement == LOCAL:
        return []
    if placement == REFERENCE:
        return [f"SELECT create_reference_table('{name}')"]
    key = "NULL" if placement == ONE_NODE else f"'{placement}'"
    own_group = f", colocate_with => 'none', shard_count => {rng.choice([2, 7, 32])}"
    apart = placement != ONE_NODE and rng.random() < 0.12
    return [f"SELECT create_distributed_table('{name}', {key}{own_group if apart else ''})"]


def make_table(name: str, rng: random.Random) -> Table:
    columns = {column: rng.choice(DECLARATIONS.get(column, [TYPES[column]]))
               for column in rng.sample(list(TYPES), len(TYPES))}
    [placement] = rng.choices(["k", "a", "s", "k,a", REFERENCE, LOCAL, ONE_NODE], [12, 2, 1, 1, 4, 2, 1])
    table = Table(name, columns, placement, [], [], distribution(name, placement, rng), rng.random() < 0.3)

    elements = [f"{column} {declared}" for column, declared in columns.items()]
    has_dropped_column, is_partitioned = rng.random() < 0.25, rng.random() < 0.15
    if has_dropped_column:
        elements.insert(0, "dropped int")
    if rng.random() < 0.4:
        table.primary_key = [*table.key, "id"]
        elements.append(f"PRIMARY KEY ({', '.join(table.primary_key)})")
    table.definition = [f"CREATE TABLE {name} ({', '.join(elements)})" + " PARTITION BY RANGE (id)" * is_partitioned]
    if has_dropped_column:
        table.definition.append(f"ALTER TABLE {name} DROP COLUMN dropped")
    if is_partitioned:
        table.definition += [f"CREATE TABLE {name}_low PARTITION OF {name} FOR VALUES FROM (0) TO (8)",
                             f"CREATE TABLE {name}_rest PARTITION OF {name} DEFAULT"]
    if rng.random() < 0.4:
        table.definition.append(f"CREATE INDEX ON {name} ({rng.choice('kab')})")
    if rng.random() < 0.15:  # inserts then go row by row
        table.definition.append(f"CREATE TRIGGER counted {rng.choice(['BEFORE', 'AFTER'])} INSERT OR UPDATE ON {name} "
                                "FOR EACH ROW EXECUTE FUNCTION count_row()")
    return table


def make_rows(table: Table, rng: random.Random) -> list[str]:
    [count] = rng.choices([0, 1, 6, 20, 45], [1, 1, 3, 6, 2])
    nulls, skew = rng.choice([0, 0.1, 0.1, 0.4]), rng.choice([0, 0, 0.7])

    def value(column: str, number: int) -> str:
        if column == "id":
            return str(number)
        if column not in table.primary_key and rng.random() < nulls:
            return "NULL"
        values = VALUES[TYPES[column]]
        return values[1] if column in table.key and rng.random() < skew else rng.choice(values)

    return [f"({', '.join(value(column, number) for column in table.columns)})" for number in range(count)]
