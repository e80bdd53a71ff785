"""Random JSON text, sound and damaged."""

SCALARS = [
    *["1e99999999999999999999", "9" * 4400],
    *["null", "true", "false", "0", "-0", "17", "1.50", "0.0001", "-2.5", "1e3", "12345678.5", "0.00000001", "3.0"],
    *['""', '"a"', '"é😀"', r'"\u00e9\/"', r'"\ud83d\ude00\ud83d"', r'"a text with a \"quote\" and a \\"'],
]


def random_text(rng, depth=3):
    shape, space = rng.choice("[{s" if depth else "s"), rng.choice(["", "", " ", "\n\t"])
    if shape == "s":
        return rng.choice(SCALARS)
    items = [random_text(rng, depth - 1) for _ in range(rng.randrange(4))]
    if shape == "[":
        return f"[{space}{f'{space},'.join(items)}]"
    return "{" + f",{space}".join(f'"{rng.choice("ab")}"{space}:{space}{item}' for item in items) + space + "}"


def damaged(rng, text):
    """Half of the time, with one character dropped, added or changed."""
    if rng.random() < 0.5:
        return text
    at = rng.randrange(len(text))
    return text[:at] + rng.choice(["", *'"\\,:{}[]0e-. \0']) + text[at + rng.randrange(2) :]
