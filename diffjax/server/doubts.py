"""Reasons not to trust a caption, by name. static/answer.js has a sentence for each."""

from diffjax.records import Caption


def doubts_of(caption: Caption, denies_change: bool) -> list[str]:
    probability = caption.change_probability
    has_other_view = probability is not None and (probability > 0.5) == denies_change
    holds = {
        "unaligned": caption.aligned is False,
        "unfamiliar": caption.unfamiliar,
        "missed_change": has_other_view and denies_change,
        "false_alarm": has_other_view and not denies_change,
        "reversed": caption.reversed and not denies_change,
    }
    return [name for name, is_so in holds.items() if is_so]
