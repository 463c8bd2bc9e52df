import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "estimators.md"


def test_the_examples_print_what_the_page_shows(capsys):
    text, namespace = PAGE.read_text(encoding="utf-8"), {}
    examples = re.findall(r"```python\n(.*?)```\n\n```text\n(.*?)```", text, re.DOTALL)
    assert len(examples) == text.count("```python") > 0
    for code, shown in examples:
        exec(code, namespace)
        assert capsys.readouterr().out == shown
