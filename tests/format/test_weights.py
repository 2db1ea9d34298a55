"""The decoders against encoders that are written bit by bit from the format's description."""

import struct

import numpy as np
import pytest

from engine.base import memory
from engine.base.errors import Violation
from engine.format.source import Blob
from engine.ir.graph import Tensor
from engine.ir.weights import check_storage, stored_values


def field(value, width):
    return format(value, f"0{width}b") if width else ""


def high_first(bits):
    return np.packbits([bit == "1" for bit in bits]).tobytes()


def bit_packed(values, bits):
    text = "".join(field(value + 2 ** (bits - 1), bits)[::-1] for value in values)
    return np.packbits([bit == "1" for bit in text], bitorder="little").tobytes()


def palette_bits(values, bits):
    palette = sorted(set(values))
    width = int(np.ceil(np.log2(len(palette))))
    text = field(len(palette) % 2**bits, bits) + "".join(field(value + 2 ** (bits - 1), bits) for value in palette)
    return text + "".join(field(palette.index(value), width) for value in values)


def indexed(values, bits):
    return high_first(palette_bits(values, bits))


def sparse(values, bits, zero_points=(0,), gap_width=3):
    entries, gaps, gap = [], [], 0
    for place, value in enumerate(values):
        if value == zero_points[place * len(zero_points) // len(values)] and gap < 2**gap_width - 1:
            gap += 1
        else:
            entries.append(value)
            gaps.append(field(gap, gap_width))
            gap = 0
    return high_first(field(gap_width, 8) + field(len(entries), 32) + palette_bits(entries, bits) + "".join(gaps))


def fse(symbols, values, state_bits):
    """The encoder's side of tANS: shed low bits until the state is one of the symbol's counters."""
    size, counts = 2**state_bits, np.bincount(symbols, minlength=len(values))
    frequencies = 1 + counts * (size - len(values)) // len(symbols)
    frequencies[counts.argmax()] += size - frequencies.sum()
    frequencies = frequencies.tolist()
    spread = [symbol for symbol, frequency in enumerate(frequencies) for _ in range(frequency)]
    states = [[] for _ in values]
    for state, symbol in sorted((k * (size // 2 + size // 8 + 3) % size, symbol) for k, symbol in enumerate(spread)):
        states[symbol].append(state)
    parts, x = [], size
    for symbol in symbols.tolist():
        width = 0
        while x >> width >= 2 * frequencies[symbol]:
            width += 1
        parts.append(field(x % 2**width, width))
        x = size + states[symbol][(x >> width) - frequencies[symbol]]
    text = "".join(parts) + field(x - size, state_bits)
    words = [int(text[start : start + 64].ljust(64, "0"), 2) for start in range(0, len(text) + 1, 64)]
    padding = bytes(len(values) % 2 * 4)
    tables = np.array(frequencies, "<u4").tobytes() + padding + values.tobytes() + padding
    header = struct.pack("<HHI", len(values), state_bits, len(words))
    return header + tables + np.array(words, "<u8").tobytes() + bytes([len(text) % 64])


def constant(data, count, dtype, compression, bits=None, zero_points=(0,)):
    rows = tuple({"numBits": bits, "zeroPoint": zero} for zero in zero_points) if bits else ()
    return Tensor(0, "w", (count,), np.dtype(dtype), "NHWC", Blob.of(data), rows, compression)


@pytest.mark.parametrize("bits", range(1, 17))
@pytest.mark.parametrize(("coding", "encode"), [("BITPACKING", bit_packed), ("INDEXING", indexed), ("SPARSE", sparse)])
def test_packed_weights_decode_to_what_was_encoded(coding, encode, bits):
    random = np.random.default_rng(bits)
    for count in (1, 7, 8, 61):
        values = random.integers(-(2 ** (bits - 1)), 2 ** (bits - 1), count) * (random.random(count) < 0.5)
        values[0] = -1
        tensor = constant(encode(values.tolist(), bits), count, "int8" if bits <= 8 else "int16", coding, bits)
        assert stored_values(tensor).dtype == tensor.dtype
        np.testing.assert_array_equal(stored_values(tensor), values)


def test_sparse_gaps_hold_their_channels_zero_point():
    values = [5, 5, 1, 5, -3, -3, -3, 9, 7, 7, 7, 7]
    tensor = constant(sparse(values, 8, (5, -3, 7)), 12, "int8", "SPARSE", 8, (5, -3, 7))
    assert stored_values(tensor).tolist() == values


def test_odd_bits_are_packed_even_if_the_file_does_not_say_so():
    values = [-8, 7, 0, 3, -1]
    assert stored_values(constant(bit_packed(values, 4), 5, "int8", "NONE", 4)).tolist() == values


@pytest.mark.parametrize(
    ("count", "kinds", "state_bits", "skew"),
    [
        (1, 2, 4, 1),
        (9, 1, 4, 1),
        (1000, 33, 8, 0.9),
        (3000, 700, 16, 0.99),
        (120_000, 100, 10, 0.95),  # these three are long enough for scouts
        (120_000, 5, 7, 0.05),  # most steps take no bits
        (120_000, 16, 4, 1),  # all steps take equally many, so most scouts never fall into step
    ],
)
def test_fse_decodes_to_what_was_encoded(count, kinds, state_bits, skew):
    random = np.random.default_rng(count + kinds)
    odds = float(skew) ** np.arange(kinds)
    symbols, values = random.choice(kinds, count, p=odds / odds.sum()), random.standard_normal(kinds, "f4")
    tensor = constant(fse(symbols, values, state_bits), count, "float32", "FSE")
    np.testing.assert_array_equal(stored_values(tensor), values[symbols])


def test_fse_int_gives_integers():
    symbols, values = np.array([0, 1, 2, 2, 2, 1]), np.array([-700, 0, 90_000], "<i4")
    tensor = constant(fse(symbols, values, 5), 6, "int32", "FSE_INT", 8)
    assert stored_values(tensor).tolist() == values[symbols].tolist()


@pytest.mark.parametrize("coding", ["BITPACKING", "INDEXING", "SPARSE", "FSE"])
def test_damaged_data_decodes_or_is_refused_by_name(coding):
    random = np.random.default_rng(0)
    values = random.integers(0, 5, 90)
    encode = {"BITPACKING": bit_packed, "INDEXING": indexed, "SPARSE": sparse}.get(coding)
    data = encode(values.tolist(), 5) if encode else fse(values, np.arange(5, dtype="f4"), 6)
    refusals = []
    for _ in range(400):
        damaged = bytearray(data[: random.choice([len(data), random.integers(1, len(data))])])
        damaged[random.integers(min(len(damaged), random.choice([12, 999])))] = random.integers(256)
        count, bits = int(random.choice([90, 90, 90, 0, 4000, 2**31 - 1])), int(random.choice([5, 5, 5, 9, -1, 99]))
        try:
            decoded = stored_values(constant(bytes(damaged), count, "int8" if encode else "float32", coding, bits))
        except Violation as violation:
            refusals.append(str(violation))
        else:
            assert decoded.shape == (count,)
    assert 0 < len(refusals) < 400
    assert all("constant w" in message or "over the limit" in message for message in refusals)


def test_fse_that_is_too_short_for_its_shape_is_refused():
    data = fse(np.arange(300) % 7, np.arange(7, dtype="f4"), 6)
    for count in (400, 400_000_000):
        with pytest.raises(Violation, match="ends too soon"):
            stored_values(constant(data, count, "float32", "FSE"))


def test_fse_for_decoding_during_the_run_is_the_same_stream_with_segment_ends():
    symbols, values = np.arange(300) % 7, np.arange(7, dtype="f4") / 4
    data = fse(symbols, values, 6) + bytes(3) + struct.pack("<I2Q", 2, 99, 200)
    np.testing.assert_array_equal(stored_values(constant(data, 300, "float32", "FSE_INFER")), values[symbols])


def huffman(values):
    codes = {-128: "0", 5: "10", -1: "110", 127: "1110", 128: "1111"}
    header = f"{' '.join(map(str, codes))} #{' '.join(codes.values())} #"
    return header.encode() + high_first("".join(codes[value] for value in [*values, 128]))


def test_huffman_codes_are_read_up_to_the_end_symbol():
    values = np.random.default_rng(0).choice([-128, 5, -1, 127], 201).tolist()
    assert stored_values(constant(huffman(values), 201, "int8", "HUFFMAN", 8)).tolist() == values


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"1234", "no table"),
        (b"1 2 #0 01 #", "impossible table"),
        (b"1 - #0 1 #", "impossible table"),
        (b"1 128 #00 01 #\xff", "its table lacks"),
        (huffman([5] * 3), "ends too soon"),
        (huffman([5] * 5), "past the end"),
    ],
)
def test_damaged_huffman_data_is_refused(data, words):
    with pytest.raises(Violation, match=words):
        stored_values(constant(data, 4, "int8", "HUFFMAN", 8))


def test_an_odd_number_of_bits_is_unpacked_at_any_length_until_the_values_are_replaced():
    tensor = constant(bit_packed([1, -2, 3, -4], 7), 4, "int8", "NONE", 7)
    assert tensor.data.size == 4 and stored_values(tensor).tolist() == [1, -2, 3, -4]
    assert stored_values(tensor.holding(np.int8([9, 8, 7, 6]))).tolist() == [9, 8, 7, 6]


def test_weights_are_decoded_once_and_only_when_needed():
    memory.set_budget(2**30)
    tensor = constant(bit_packed([1, 2, 3], 4), 3, "int8", "BITPACKING", 4)
    check_storage(tensor)
    assert memory.kept_bytes() == 0
    assert stored_values(tensor) is stored_values(tensor)
    assert not stored_values(tensor).flags.writeable
