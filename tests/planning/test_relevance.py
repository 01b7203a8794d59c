import pytest

from reviewer.planning.relevance import changes_interface
from tests.support.memory import subject_of


@pytest.mark.parametrize(
    ("text", "old", "new", "expected"),
    [
        ('export const button = "bg-blue-600 px-4";\n', "blue-600", "[#ff00ff]", True),
        ("export const button = cva(\n  'rounded',\n);\n", "rounded", "flex", True),
        ("const Box = styled.div`\n  top: 0;\n`;\n", "0", "1px", True),
        ("export const limit = 10;\n", "10", "20", False),
        ("// 'One'\nexport const limit = 10;\n", "One", "Two", False),
    ],
)
def test_a_class_string_in_a_component_file_without_markup_changes_the_interface(text, old, new, expected):
    subject = subject_of({"button.tsx": text}, {"button.tsx": text.replace(old, new)})

    assert changes_interface(subject.head, subject.change.files[0]) is expected
