from diffjax.records import Dataset
from diffjax.settings import Settings
from diffjax.training.counting import suggest_language_model


def test_the_language_model_is_suggested_where_most_captions_hold_a_word_seen_once(
    make_pairs, caplog
):
    def advice(unique, **flags):
        captions = [[f"add the sign {'x' * (1 + n * (n <= unique))}"] for n in range(1, 11)]
        splits = {"train": make_pairs(captions), "val": [], "test": []}
        caplog.clear()
        suggest_language_model(Dataset("pairs", splits), Settings(**flags))
        return caplog.text

    assert "60% of the training" in advice(6) and "--model=vlm" in advice(6)
    assert "minutes" in advice(6) and "0.5 GB" in advice(6)
    assert not advice(5) and not advice(6, model="vlm") and not advice(6, dataset="shapes")
