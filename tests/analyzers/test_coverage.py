import pytest

from reviewer.domain.errors import UsageError
from reviewer.domain.measurements import LineCoverage
from tests.analyzers.shop import REPORTS, SHOP

REAL = {
    "cobertura.xml": ("src/shop/orders.py", 7, 10, (7, 12, 16)),
    "lcov.info": ("web/my cart.js", 5, 6, (4,)),
    "jacoco.xml": ("java/src/main/java/shop/Fee.java", 3, 5, (3, 6)),
    "go.profile": ("pay/fee.go", 3, 4, (5,)),
}


@pytest.fixture
def saved(tmp_path):
    def write(*contents):
        for index, content in enumerate(contents):
            (tmp_path / f"report{index}").write_bytes(content.encode())
        return tuple(tmp_path / f"report{index}" for index in range(len(contents)))

    return write


@pytest.mark.parametrize("name", REAL)
def test_a_real_report_reads_the_same_however_it_was_saved(analyzed, saved, name):
    path, covered, total, missed = REAL[name]
    expected = LineCoverage(covered, total, {path: missed}, ())
    base = {"pay/go.mod": SHOP["pay/go.mod"], "fee.go": "package main\n"}
    assert analyzed({path: SHOP[path]}, base, coverage=(REPORTS / name,)).line_coverage == expected
    text = (REPORTS / name).read_text()
    windows = text.replace("/home/runner/work/shop/shop", "D:\\a\\shop").replace("shop/orders", "shop\\orders")
    for variant in (
        "\ufeff" + text.replace("\n", "\r\n"),
        f"\r{text}\n".replace("\n", "\r"),
        windows.replace("web/", "D:\\a\\web\\"),
    ):
        assert analyzed(coverage=saved(variant)).line_coverage == expected


def test_reports_merge_over_added_lines_and_unmentioned_sources_are_listed(analyzed, saved):
    reports = saved(
        "SF:a.js\nDA:1,0\nDA:2,0\nDA:3,1\nDA:4,0\nend_of_record\nSF:a.test.js\nDA:1,1\nend_of_record\n",
        "# second shard\nSF:./a.js\nDA:2,5,checksum\nDA:3,0\nend_of_record\n",
    )
    head = {"a.js": "old\nb\nc\nd\n", "a.test.js": "a\n", "b.js": "b\n", "README.md": "a\n", "a.yml": "a\n"}
    assert analyzed(head, {"a.js": "old\n"}, coverage=reports).line_coverage == LineCoverage(
        2, 3, {"a.js": (4,)}, ("b.js",)
    )


def test_no_report_is_not_a_measurement(analyzed):
    assert analyzed({"a.js": "a\n"}).line_coverage is None


def test_a_bad_report_names_the_cause(analyzed, saved):
    analyzed({"a.js": "a\n"})
    for content, cause in {
        "": "is empty",
        "TN:\n": "names no source file",
        "Name  Stmts  Miss\n": "not Cobertura or JaCoCo XML, or LCOV",
        "<testsuite/>": "neither Cobertura nor JaCoCo",
        "<coverage><project/></coverage>": "neither Cobertura nor JaCoCo",
        "<coverage><packages>": "line 1",
        '<?xml version="1.0" encoding="none"?><coverage/>': "unknown encoding",
        '<!DOCTYPE coverage [<!ENTITY a "b">]><coverage>&a;</coverage>': "entities",
        "<coverage><class/></coverage>": "has no `filename`",
        "SF:a.js\nDA:1,1\n": "cut off",
        "SF:a.js\nDA:one,1\nend_of_record\n": "'one'",
        "\nTN:\nDA:1,1\n": "line 3",
        "mode: set\na.go:1.1,2\n": "line 2",
    }.items():
        with pytest.raises(UsageError, match=f"report0 .*{cause}"):
            analyzed(coverage=saved(content))
