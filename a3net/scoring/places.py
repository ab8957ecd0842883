"""Fuzzy's place rule: 浙江省杭州市 names the same place as 杭州."""

from collections.abc import Collection, Iterable

_GROUPS_WITHOUT_SUFFIX = ("维吾尔", "哈萨克", "蒙古", "柯尔克孜", "塔吉克", "锡伯")


def short_name(name: str, ethnic_groups: Collection[str]) -> str:
    """广西壮族自治区 gives 广西. Each ending goes once, so a second ethnic group stays."""
    if name.endswith(tuple("省市县旗区盟州")):
        name = name[:-1]
    name = name.removesuffix("自治").removesuffix("特别行政")
    for cut in range(len(name) - 1, 0, -1):
        if name[cut:] in ethnic_groups:
            name = name[:cut]
            break
    for group in _GROUPS_WITHOUT_SUFFIX:
        name = name.removesuffix(group)
    return name


class Gazetteer:
    """China's administrative divisions, from (six-digit code, full name) pairs."""

    def __init__(self, places: Iterable[tuple[str, str]], ethnic_groups: Collection[str]) -> None:
        # Without its trailing zeros, a place's code starts the code of everything inside it.
        self._codes: dict[str, set[str]] = {}
        self._names: set[str] = set()
        for code, name in places:
            if short := short_name(name, ethnic_groups):
                self._codes.setdefault(short, set()).add(code.rstrip("0"))
                self._names |= {name, short}
        self._longest = max(map(len, self._names), default=0)

    def same_place(self, gold: str, prediction: str) -> bool:
        """Whether two answers, neither empty, are both addresses and end in the same place."""
        if not (self._is_address(gold) and self._is_address(prediction)):
            return False
        chains = self._chain(gold), self._chain(prediction)
        shorter, longer = sorted(map("".join, chains), key=len)
        outermost, *others = max(chains, key=len)
        return longer.endswith(shorter) and all(self._inside(name, outermost) for name in others)

    def _is_address(self, text: str) -> bool:
        """Whether `text` can be cut into names, with nothing left over."""
        cuts = {0}
        for start in range(len(text)):
            if start in cuts:
                cuts.update(self._ends(text, start, self._names))
        return len(text) in cuts

    def _chain(self, text: str) -> list[str]:
        """The short names in `text` from left to right, taking the longest at each step."""
        chain, start = [], 0
        while start < len(text):
            if ends := self._ends(text, start, self._codes):
                chain.append(text[start : ends[-1]])
                start = ends[-1]
            else:
                start += 1
        return chain

    def _ends(self, text: str, start: int, names: Collection[str]) -> list[int]:
        last = min(start + self._longest, len(text))
        return [end for end in range(start + 1, last + 1) if text[start:end] in names]

    def _inside(self, inner: str, outer: str) -> bool:
        return any(
            code != prefix and code.startswith(prefix)
            for code in self._codes[inner]
            for prefix in self._codes[outer]
        )
