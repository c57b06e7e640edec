import ast
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_every_heading_of_the_troubleshooting_page_is_a_message_in_the_source():
    trees = (ast.parse(path.read_text(encoding="utf-8")) for path in ROOT.glob("BAPL*/**/*.py"))
    texts = "\n".join(str(node.value) for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant))
    lines = (ROOT / "docs/troubleshooting.md").read_text(encoding="utf-8").splitlines()
    headings = [line.removeprefix("### ") for line in lines if line.startswith("### ")]
    assert headings
    assert [heading for heading in headings if any(part.strip() not in texts for part in heading.split("…"))] == []
