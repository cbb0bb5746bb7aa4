"""Which names HBase takes. A folder takes a few more, such as `x²`.

HBase asks Java whether each UTF-16 unit `isAlphabetic` or `isDigit`.
"""

import unicodedata
from typing import Final

# Alphabetic, but not letters: mostly vowel signs. This is Unicode 13's Other_Alphabetic as Java 17
# reports it, since `unicodedata` lacks the property.
_SIGNS: Final = """
    0345 05B0-05BD 05BF 05C1-05C2 05C4-05C5 05C7 0610-061A 064B-0657 0659-065F 0670 06D6-06DC
    06E1-06E4 06E7-06E8 06ED 0711 0730-073F 07A6-07B0 0816-0817 081B-0823 0825-0827 0829-082C
    08D4-08DF 08E3-08E9 08F0-0903 093A-093B 093E-094C 094E-094F 0955-0957 0962-0963 0981-0983
    09BE-09C4 09C7-09C8 09CB-09CC 09D7 09E2-09E3 0A01-0A03 0A3E-0A42 0A47-0A48 0A4B-0A4C 0A51
    0A70-0A71 0A75 0A81-0A83 0ABE-0AC5 0AC7-0AC9 0ACB-0ACC 0AE2-0AE3 0AFA-0AFC 0B01-0B03 0B3E-0B44
    0B47-0B48 0B4B-0B4C 0B56-0B57 0B62-0B63 0B82 0BBE-0BC2 0BC6-0BC8 0BCA-0BCC 0BD7 0C00-0C03
    0C3E-0C44 0C46-0C48 0C4A-0C4C 0C55-0C56 0C62-0C63 0C81-0C83 0CBE-0CC4 0CC6-0CC8 0CCA-0CCC
    0CD5-0CD6 0CE2-0CE3 0D00-0D03 0D3E-0D44 0D46-0D48 0D4A-0D4C 0D57 0D62-0D63 0D81-0D83 0DCF-0DD4
    0DD6 0DD8-0DDF 0DF2-0DF3 0E31 0E34-0E3A 0E4D 0EB1 0EB4-0EB9 0EBB-0EBC 0ECD 0F71-0F81 0F8D-0F97
    0F99-0FBC 102B-1036 1038 103B-103E 1056-1059 105E-1060 1062-1064 1067-106D 1071-1074 1082-108D
    108F 109A-109D 1712-1713 1732-1733 1752-1753 1772-1773 17B6-17C8 1885-1886 18A9 1920-192B
    1930-1938 1A17-1A1B 1A55-1A5E 1A61-1A74 1ABF-1AC0 1B00-1B04 1B35-1B43 1B80-1B82 1BA1-1BA9
    1BAC-1BAD 1BE7-1BF1 1C24-1C36 1DE7-1DF4 24B6-24E9 2DE0-2DFF A674-A67B A69E-A69F A802 A80B
    A823-A827 A880-A881 A8B4-A8C3 A8C5 A8FF A926-A92A A947-A952 A980-A983 A9B4-A9BF A9E5 AA29-AA36
    AA43 AA4C-AA4D AA7B-AA7D AAB0 AAB2-AAB4 AAB7-AAB8 AABE AAEB-AAEF AAF5 ABE3-ABEA FB1E
"""


def require_legal(name: str) -> None:
    """Refuse a table's or a namespace's name that `_schema` has passed but HBase would not."""
    for char in name:
        if not (char.isascii() or _is_alphanumeric(char)):
            raise ValueError(
                f"HBase does not take the name {name!r}, because of the character "
                f"U+{ord(char):04X} {unicodedata.name(char, '')}"
            )


def _is_alphanumeric(char: str) -> bool:
    code = f"{ord(char):04X}"
    return len(code) == 4 and (
        char.isalpha()
        or unicodedata.category(char) in ("Nd", "Nl")
        or any(span[:4] <= code <= span[-4:] for span in _SIGNS.split())
    )
