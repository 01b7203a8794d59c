import json

from tests.change.reading import files_of


def snapshot(*columns):
    tables = {name: {"columns": {f"c{n}": {"type": "text"} for n in range(20)}} for name in ("orders", "users")}
    tables["users"]["columns"] |= {name: {"type": "integer"} for name in columns}
    return json.dumps({"dialect": "sqlite", "tables": tables}, indent=2)


def test_a_new_schema_snapshot_is_shown_as_its_difference_from_the_one_before(repo):
    paths = [f"db/meta/{number:04}_snapshot.json" for number in range(3)]
    repo.propose({paths[0]: snapshot()}, {paths[1]: snapshot("age"), paths[2]: snapshot("age", "rank")})
    for path, column in ((paths[1], "age"), (paths[2], "rank")):
        [hunk] = files_of(repo)[path].shown
        assert hunk.heading.startswith("tables > users > columns")
        assert [line.text.strip() for line in hunk.lines if line.kind == "+"][1] == f'"{column}": {{'
    assert files_of(repo, never_send=[paths[0]])[paths[1]].digest is None


def test_a_migration_that_is_much_like_the_one_before_is_read_whole(repo):
    def migration(table):
        grants = [{"grant": {"role": f"role{number}", "rights": "all"}} for number in range(10)]
        return json.dumps({"table": table, "operations": grants}, indent=2)

    repo.propose({"migrations/01_notes.json": migration("notes")}, {"migrations/02_cards.json": migration("cards")})
    assert files_of(repo)["migrations/02_cards.json"].digest is None
