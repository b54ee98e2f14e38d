import threading

import jax
import numpy as np
import pytest

from diffjax.devices import Copies, on_all_devices
from diffjax.threads import in_order


def test_batches_run_side_by_side_on_every_device_with_its_own_weights(four_devices):
    weights, all_at_work = Copies(np.float32(10)), threading.Barrier(4, timeout=60)

    def work(number):
        all_at_work.wait()
        return weights.here() + number

    results = list(on_all_devices(work, range(4)))
    assert results == [10, 11, 12, 13]
    assert {result.device for result in results} == set(jax.devices())


def test_the_callers_choice_of_device_holds(four_devices):
    weights, chosen = Copies(np.float32(1)), jax.devices()[2]
    with jax.default_device(chosen):
        results = on_all_devices(lambda _: weights.here().device, range(9))
    assert set(results) == {chosen}


def test_an_error_comes_after_the_results_before_it():
    def items():
        yield from (1, 2)
        raise KeyError

    for source, error in ((items(), KeyError), ([1, 2, 0, 4], ZeroDivisionError)):
        results = in_order(lambda number: 2 // number, source, 4)
        assert [next(results), next(results)] == [2, 1]
        with pytest.raises(error):
            next(results)


def test_only_a_few_items_are_read_ahead():
    source = iter(range(100))
    assert next(in_order(abs, source, 3)) == 0
    assert next(source) == 4
