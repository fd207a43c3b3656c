"""Texts on which tokenizers tend to disagree, for the committed expectations and for the long tests."""

import random
from collections.abc import Sequence

SAMPLES = [
    "",
    " ",
    "Hello world",
    " Hello  world   ",
    "It's 2024, and they'LL pay $1234567.89 for Bob'S 3rd book, won't they? I'ſ y'all'd",
    "a\n\nb \n \n\tc\r\n\r\nd \t \n" + " " * 35 + "e" + "\n" * 33,
    'def area(r):\n    """The area."""\n    return 3.14159 * r**2  # πr²\n\n\n\tx[0] += y->z; /* a/b */\n//\n',
    "<table><tr><td>HTMLParser camelCaseWord</td></tr></table> <s>struck</s> <b>bold</b>",
    "Größere Äpfel, naïve café, ¿qué tal? İstanbul ǅ Việt Nam",
    "cafe\u0301 A\u030a \u212b \u1112\u1161\u11ab q\u0307\u0323 ﬁ ｆｕｌｌ ½ ① ™",
    "Привет, мир! Γειά σου κόσμε. Բարեւ שלום עולם مرحبا بالعالم ٣٤٥٦",
    "你好，世界。今天是２０２４年。こんにちは、カタカナ！ 안녕하세요",
    "नमस्ते दुनिया १२३ สวัสดีชาวโลก தமிழ்",
    "🦙🚀 👩\u200d👩\u200d👧\u200d👦 🇳🇴 👍🏽 ❤\ufe0f 𝓗𝓲",
    "a\u00a0\u00a0b\u2003 c\u3000\u3000d\u180e\u180ee \u0085f\u2028\u2029g\u200b\ufeffh\x0b\x0c\x1c\x1f i",
    "\x00\x01\x04\x7f\u00ad\ufffd\U0010ffff",
    "▁a ▁▁b ▁ Ġ Ċ <0x41>",
    "!!!...??? ``` ~~~ +=<>^|$ —“quoted”\n\n",
]

# Blocks whose assigned characters have not changed class between the Unicode versions that libraries ship.
_BLOCKS = [
    (0x00, 0x7F),
    (0x80, 0x24F),
    (0x300, 0x357),
    (0x370, 0x4FF),
    (0x621, 0x655),
    (0x900, 0x97F),
    (0x1E00, 0x1FFF),
    (0x2000, 0x2064),
    (0x3000, 0x30FF),
    (0x4E00, 0x9FA5),
    (0xAC00, 0xD7A3),
    (0xFF01, 0xFFEE),
    (0x1F600, 0x1F64F),
]


def random_texts(count: int, extra: Sequence[str] = (), seed: int = 1) -> list[str]:
    """Mixes slices of the samples, runs of white space, digits, random characters and the `extra` strings."""
    rng = random.Random(seed)

    def fragment() -> str:
        kind = rng.randrange(7)
        if kind == 0:
            return rng.choice([" ", " ", "\n", "\t", "\r\n", "\u3000"]) * rng.choice([1, 1, 2, 3, 4, 9])
        if kind == 1:
            return str(rng.randrange(10 ** rng.randint(1, 8)))
        if kind == 2:
            first, last = rng.choice(_BLOCKS)
            return "".join(chr(rng.randint(first, last)) for _ in range(rng.randint(1, 3)))
        if kind == 3 and extra:
            return rng.choice(extra)
        sample = rng.choice(SAMPLES[2:])
        start = rng.randrange(len(sample))
        return sample[start : start + rng.randint(1, 12)]

    return ["".join(fragment() for _ in range(rng.randint(1, 10))) for _ in range(count)]
