"""Dice from one xoshiro128++ stream for each game (Blackman and Vigna, 2021)."""

from numpy import int32, uint32

from shapes_env.base.arrays import Array
from shapes_env.engine.kernels.jit import inlined
from shapes_env.engine.kernels.layout import LANES, WAIT, Block, Int, Setup, hand_of, setup_in
from shapes_env.engine.kernels.turn import needs_third_die, turn_rules
from shapes_env.rules import ROLL

# A throw is read off one 29-bit fraction, digit by digit: six times it still fits in 32 bits.
# No throw's probability is off by more than 4 parts in 10 million.
_BITS = 29


@inlined
def _rotate(word: Int, bits: int) -> Int:
    return uint32(uint32(word << uint32(bits)) | uint32(word >> uint32(32 - bits)))


@inlined
def next_fraction(block: Block, lane: int, advance: bool) -> Int:
    """A uniform fraction of `2 ** _BITS`. The stream stays where it is unless `advance`."""
    stream = block.stream
    a, b, c, d = stream[0, lane], stream[1, lane], stream[2, lane], stream[3, lane]
    word = uint32(_rotate(uint32(a + d), 7) + a)
    mixed_c, mixed_d = uint32(c ^ a), uint32(d ^ b)
    keep = uint32(0) if advance else uint32(0xFFFFFFFF)
    stream[0, lane] = _blend(keep, a, a ^ mixed_d)
    stream[1, lane] = _blend(keep, b, b ^ mixed_c)
    stream[2, lane] = _blend(keep, c, mixed_c ^ uint32(b << uint32(9)))
    stream[3, lane] = _blend(keep, d, _rotate(mixed_d, 11))
    return uint32(word >> uint32(32 - _BITS))


@inlined
def _blend(keep: Int, old: Int, new: Int) -> Int:
    # With a select here the compiler would use masked stores, which are slow on some processors.
    return uint32(new ^ ((new ^ old) & keep))


@inlined
def digit(fraction: Int, base: Int) -> tuple[Int, Int]:
    """A uniform number from 1 to `base`, which is at most 8, and what is left of the fraction."""
    scaled = uint32(fraction * uint32(base))
    return int32((scaled >> uint32(_BITS)) + uint32(1)), uint32(scaled & uint32(2**_BITS - 1))


@inlined
def throw_dice(block: Block, setup: Setup) -> None:
    """Throw three dice and draw a receiver in every game that moves, needed or not."""
    receivers = setup.receivers
    for lane in range(LANES):
        fraction = next_fraction(block, lane, block.action[lane] != WAIT)
        block.dice[0, lane], fraction = digit(fraction, 6)
        block.dice[1, lane], fraction = digit(fraction, 6)
        # No throw needs both a third die and a receiver, so they share a digit's worth of bits.
        block.dice[2, lane], _ = digit(fraction, 6)
        block.receiver[lane], _ = digit(fraction, receivers)


@inlined
def use_preset_dice(block: Block, setups: Array, index: int, preset: Array, used: Array) -> None:
    """Put preset dice in place of the thrown ones, one for each die that the rules call for."""
    for lane in range(LANES):
        if block.action[lane] != ROLL:
            continue
        game, rules = index * LANES + lane, turn_rules(setup_in(setups, index, lane))
        for die in range(3):
            first, second = block.dice[0, lane], block.dice[1, lane]
            thrown = die < 2 or needs_third_die(rules, hand_of(block, 0, lane), first, second)
            if thrown and used[game] < preset.shape[1]:
                block.dice[die, lane] = preset[game, used[game]]
                used[game] += 1
