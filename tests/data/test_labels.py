"""Codes from the hash table tell apart just the rows that differ."""

import numpy as np
import pytest

from predecide.data.labels import code_bits

ROWS = 400_000
KEYS = {
    "sorted": lambda rng: np.sort(rng.integers(0, 30_000, ROWS)),
    "one common and many rare": lambda rng: rng.integers(0, 10**12, ROWS) * (rng.random(ROWS) < 0.5),
    "long tail": lambda rng: rng.zipf(1.2, ROWS),
    "in rotation": lambda rng: np.arange(ROWS) % 25,
}


@pytest.mark.parametrize("kind", KEYS)
def test_each_value_has_one_code(kind):
    bits = KEYS[kind](np.random.default_rng(0)).astype(np.uint64)
    codes, rows = code_bits(lambda part: [bits[part]], ROWS)
    np.testing.assert_array_equal(bits[rows][codes], bits)
    assert len(rows) == len(set(bits.tolist()))


@pytest.mark.parametrize("length", [100, ROWS])
@pytest.mark.parametrize("shared", [0, 1])
def test_texts_that_share_one_hash_stay_apart(length, shared):
    texts = np.arange(length, dtype=np.uint64) % 4
    hashes = [texts // 2 if place == shared else texts for place in (0, 1)]
    codes, rows = code_bits(lambda part: [each[part] for each in hashes], length)
    np.testing.assert_array_equal(texts[rows][codes], texts)
