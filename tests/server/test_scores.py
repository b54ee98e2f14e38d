from diffjax.server.review.label import Label, Sentence
from diffjax.server.review.scores import readiness


def test_accepted_suggestions_do_not_count_towards_the_pairs_that_training_needs():
    written, accepted = (Label((Sentence("a van came", x),)) for x in ("written", "accepted"))
    assert "Write 5 more" in readiness([written] * 15 + [accepted] * 30)["obstacle"]
    assert not readiness([written] * 20 + [accepted] * 30)["obstacle"]
