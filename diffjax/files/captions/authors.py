"""Whether a model wrote a row's captions. Those may be trained on, but are no references."""

from diffjax.files.columns import Header, plain
from diffjax.files.tables import Row

STATUS, ACCEPTED = "diffjax_review", "accepted"
NO_REFERENCES = (
    "a model's captions cannot score a model. Write some in `diffjax review`, or put `written` in "
    f"a column {STATUS} beside those that a person wrote or corrected"
)
OF_A_JOB = {"caption", "confidence", "changeprobability", "unfamiliar", "alternatives"}


def is_by_a_model(row: Row, header: Header, column: str = "caption") -> bool:
    """It is a suggestion that was accepted in `review`, or what `diffjax caption` answered."""
    used = {plain(header.names[index]) for index in header.found.get(column, ())}
    cells = {plain(name): cell for name, cell in row.cells}
    # A job puts the user's captions aside, and their status with them.
    status = plain(cells.get("input" * ("inputcaption" in used) + plain(STATUS)))
    if status in (ACCEPTED, "written"):
        return status == ACCEPTED
    # `review` keeps a job's columns, but moves its captions to model_caption.
    job_caption = "modelcaption" if "modelcaption" in cells else "caption"
    return job_caption in used and cells.keys() >= OF_A_JOB
