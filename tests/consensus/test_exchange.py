import json

import pytest

from reviewer.consensus.exchange import MAX_FINDINGS, merged, parse
from reviewer.domain.errors import UsageError


def finding(id, **fields):
    return {"id": id, "reviewer": f"tool {id}", "text": "The cursor is never closed", **fields}


def run(findings, encoding="utf-8"):
    return merged(parse(json.dumps(findings, ensure_ascii=False).encode(encoding), "in.json"))


def test_clusters_count_distinct_reviewers_and_the_most_agreed_comes_first():
    voices = {"a.py": "xx", "b.py": "xy", "c.py": "zyx"}
    findings = [
        finding(f"{path[0]}{number}", reviewer=reviewer, path=path)
        for path, reviewers in voices.items()
        for number, reviewer in enumerate(reviewers)
    ]
    assert [(c["members"], c["agreement"], c["consensusLevel"]) for c in run(findings)] == [
        (["c0", "c1", "c2"], ["x", "y", "z"], "consensus"),
        (["b0", "b1"], ["x", "y"], "multi"),
        (["a0", "a1"], ["x"], "single"),
    ]


def test_ids_come_back_as_given_whatever_the_order():
    findings = [finding(id, reviewer="one") for id in ("1", 10, 1, "버그")]
    assert run(findings)[0]["members"] == [1, 10, "1", "버그"]
    assert run(findings[::-1]) == run(findings)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_are_read(encoding):
    assert run([finding("버그")], encoding) == run([finding("버그")])


def test_extra_keys_and_nulls_are_fine():
    assert run([finding(1, path=None, line=None, end_line=None, severity=None, url=[])]) == run([finding(1)])


def test_spellings_of_one_place_merge():
    places = [("src/a.py", 3), ("./src/a.py", "3"), ("src\\a.py ", 3.0), ("src/a.py", 0)]
    findings = [finding(number, path=path, line=line) for number, (path, line) in enumerate(places)]
    assert [cluster["members"] for cluster in run(findings)] == [[0, 1, 2, 3]]


def test_an_empty_list_has_no_clusters():
    assert run([]) == []


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (b"[{", "not valid JSON .*line 1"),
        (b'["\xe9"]', "not valid JSON .*UTF-8"),
        pytest.param(b"[" * 100_000, "not valid JSON", id="deep"),
        ({"findings": []}, "is not a list"),
        (["text"], "finding 1 is not an object"),
        ([finding(1), finding(1)], "finding 2 repeats the id 1"),
        ([{"reviewer": "a", "text": "b"}], 'finding 1 has no "id"'),
        ([finding(True)], 'has true as "id". Give a string or an integer'),
        ([finding(1.5)], 'has 1.5 as "id"'),
        ([finding(1, reviewer=" ")], 'as "reviewer". Give a name'),
        ([finding(1, text=None)], 'has null as "text"'),
        ([finding(1, path=["a"])], 'as "path"'),
        ([finding(1, line="ten")], 'has "ten" as "line". Give a line number'),
        ([finding(1, line=True)], 'has true as "line"'),
        ([finding(1, end_line=-1)], 'has -1 as "end_line"'),
        ([finding(1, severity=2)], 'has 2 as "severity"'),
        ([0] * (MAX_FINDINGS + 1), "more than 20,000 findings"),
    ],
)
def test_bad_input_names_its_cause(document, message):
    with pytest.raises(UsageError, match=message):
        parse(document if isinstance(document, bytes) else json.dumps(document).encode(), "in.json")
