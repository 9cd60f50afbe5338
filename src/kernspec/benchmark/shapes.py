"""What is timed: the shapes of some well-known models, and a seeded sample of others."""

import random

from attrs import evolve, frozen

from kernspec.spec.formats import FORMATS, WEIGHT_FORMATS, BlockFormat
from kernspec.spec.reference import Glu

SAMPLED = 40


@frozen
class Attention:
    """The mask is causal, with the queries last among the keys."""

    head_size: int
    value_size: int
    kv_heads: int
    gqa: int
    keys: int
    queries: int
    k_format: BlockFormat
    v_format: BlockFormat
    sequences: int = 1
    interleaved: bool = False  # a key's heads lie together, as in llama.cpp's cache
    sinks: bool = False
    max_bias: float = 0.0
    softcap: float = 0.0

    @property
    def latent(self) -> bool:
        """V is the start of each of K's rows. At these head sizes ggml takes that for granted."""
        return self.value_size < self.head_size

    @property
    def name(self) -> str:
        words = [
            "attention",
            "/".join(dict.fromkeys((self.k_format.name, self.v_format.name))),
            "hs=" + "/".join(map(str, dict.fromkeys((self.head_size, self.value_size)))),
            f"nh={self.kv_heads}×{self.gqa} kv={self.keys} nb={self.queries}",
            f"seq={self.sequences}" * (self.sequences > 1),
            "view" * self.interleaved,
            "sinks" * self.sinks,
            "alibi" * bool(self.max_bias),
            "softcap" * bool(self.softcap),
        ]
        return " ".join(filter(None, words))


@frozen
class MatVec:
    format: BlockFormat
    rows: int
    length: int
    columns: int = 1  # or tokens, with experts
    glu: Glu | None = None
    experts: int = 0
    slots: int = 0  # experts for each token

    @property
    def name(self) -> str:
        words = [
            f"mat-vec {self.format.name} m={self.rows} k={self.length} n={self.columns}",
            self.glu,
            f"experts={self.slots}/{self.experts}" * bool(self.experts),
        ]
        return " ".join(filter(None, words))


Shape = Attention | MatVec


def headline_shapes() -> list[Shape]:
    def attention(size: int, format: str, keys: int, queries: int) -> Attention:
        heads = {256: (4, 6), 128: (8, 4)}[size]
        return Attention(size, size, *heads, keys, queries, FORMATS[format], FORMATS[format])

    decoding = [
        *((256, "q4_0", 32768), (256, "q4_0", 120064), (128, "q8_0", 32768)),
        *((256, "f16", 120064), (128, "f16", 32768)),
        *((256, f"turbo{bits}", 32768) for bits in (2, 3, 4)),
    ]
    prefill = [(256, "q4_0"), (128, "q8_0"), (256, "f16"), (128, "f16")]
    products = [MatVec(format, 21504, 5376) for format in WEIGHT_FORMATS]
    return [
        *(attention(*each, queries) for each in decoding for queries in (1, 4)),
        *(attention(*each, 32768, 512) for each in prefill),
        *products,
        evolve(products[0], glu="geglu"),
    ]


def sampled_shapes(seed: int) -> list[Shape]:
    """Three in five are attention."""
    pick = random.Random(seed)
    return [
        (some_attention if 5 * at < 3 * SAMPLED else some_matvec)(pick) for at in range(SAMPLED)
    ]


def some_attention(pick: random.Random) -> Attention:
    size = pick.choice((64, 64, 80, 96, 128, 128, 128, 128, 256, 256, 512, 576))
    usual = ("f16", "f16", "bf16", "q8_0", "q8_0", "q8_0", "q4_0", "q4_0", "q4_0", "q4_1", "q5_0")
    formats = [FORMATS[name] for name in usual if size % FORMATS[name].values == 0]
    k_format = pick.choice(formats)
    keys = 256 * round(2 ** pick.uniform(0, 7.5))
    queries = pick.choice((1, 1, 1, 1, 2, 3, 4, 8, 16, 32, 100, 256))
    return Attention(
        head_size=size,
        value_size=min(size, 512),
        kv_heads=1 if size == 576 else pick.choice((1, 2, 4, 8, 8, 16)),
        gqa=pick.choice((8, 16) if size > 256 else (1, 2, 3, 4, 4, 5, 7, 8, 16)),
        keys=keys + (pick.randrange(256) if pick.random() < 0.2 else 0),
        queries=queries,
        k_format=k_format,
        v_format=pick.choice(formats) if pick.random() < 0.15 and size != 576 else k_format,
        sequences=pick.choice((1, 1, 1, 2, 4)) if queries <= 8 else 1,
        interleaved=pick.random() < 0.5,
        sinks=pick.random() < 0.15,
        max_bias=8.0 * (pick.random() < 0.1),
        # At other head sizes ggml accepts a soft cap and then ends the process.
        softcap=30.0 * (pick.random() < 0.2 and size in (128, 256)),
    )


def some_matvec(pick: random.Random) -> MatVec:
    experts = pick.choice((8, 32)) if pick.random() < 0.25 else 0
    return MatVec(
        format=pick.choice(WEIGHT_FORMATS),
        rows=32 * round(2 ** pick.uniform(3, 7 if experts else 10)),
        length=256 * round(2 ** pick.uniform(1, 4 if experts else 6)),
        columns=pick.choice((1, 1, 1, 1, 2, 3, 4, 6, 8)),
        glu=pick.choice((None, None, None, "swiglu", "geglu")),
        experts=experts,
        slots=pick.choice((2, 4, 8)) if experts else 0,
    )
