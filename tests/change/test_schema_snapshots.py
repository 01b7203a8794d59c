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
