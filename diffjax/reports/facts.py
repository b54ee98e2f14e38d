"""The part of a run's report that says whether its captions are true."""

from xml.etree.ElementTree import Element

from diffjax.metrics.facts import describe_wrong
from diffjax.metrics.summary import FACT_CONFUSION_NOTE, facts_note
from diffjax.reports.markup import element, note
from diffjax.reports.scored_run import Summary
from diffjax.reports.tables import Table, confusion_html, to_html


def facts_section(split: str, summary: Summary) -> list[Element]:
    if not (details := summary.get("facts_details")):
        return []
    content = [note(facts_note(details))]
    content += [
        confusion_html(f"{table['column']}, {split} split", table["labels"], table["counts"])
        for table in details["confusion"]
    ]
    content.append(note(FACT_CONFUSION_NOTE))
    if cases := details["wrong_cases"]:
        rows = [[c["id"], c["caption"], "; ".join(describe_wrong(c["facts"]))] for c in cases]
        table = to_html(Table("", ["pair", "caption", "wrong facts"], rows, text_columns=3))
        title = element("summary", f"Wrong cases ({len(cases):,} of {details['wrong']:,})")
        content.append(element("details", title, table, id="wrong-cases"))
    return content
