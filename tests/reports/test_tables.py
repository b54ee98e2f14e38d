import re

from hypothesis import given
from hypothesis import strategies as st

from diffjax.reports.tables import Cell, Table, to_latex, to_markdown


def table(text):
    return Table("T", ["run", "CIDEr"], [[text, Cell("1.000", "0.9 to 1.1", strong=True)]])


def test_markdown_keeps_text_as_text():
    row = to_markdown(table("a|b\n<i>*c*</i> [d](e) _f_ run_1")).splitlines()[-1]
    assert row == r"| a\|b \<i\>\*c\*\</i\> \[d\](e) \_f\_ run_1 | **1.000** (0.9 to 1.1) |"


def test_latex_keeps_text_as_text():
    assert (
        r"{[}1{]} 5\% \& \$x\_1\$ \#2 -{}-a \textbackslash{}b\{c\}\textasciitilde{} & "
        r"\textbf{1.000} {\scriptsize (0.9 to 1.1)} \\"
    ) in to_latex(table(r"[1] 5% & $x_1$ #2 --a \b{c}~")).splitlines()


@given(st.text("ab |&\\{}%$\n\r\u2028_^"))
def test_no_text_changes_the_shape_of_a_table(text):
    for write, structure in ((to_markdown, "|\n"), (to_latex, "&%$_^\n")):
        plain, odd = (re.sub(r"\\.", "", write(table(cell))) for cell in ("a", text))
        assert [odd.count(mark) for mark in structure] == [plain.count(mark) for mark in structure]
    latex = re.sub(r"\\.", "", to_latex(table(text)))
    assert latex.count("{") == latex.count("}")
