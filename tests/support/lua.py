"""Python values as Lua source."""
import os
import re

KEYWORDS = set("and break do else elseif end false for function goto if in local nil not or "
               "repeat return then true until while".split())


class Lua(str):
    """Source that goes in as it is: Lua('env("ES_API_KEY")')."""


def to_lua(value, indent=""):
    """Lists and dicts become tables, and None is nil.

    A tuple is a table of both kinds: ("set", {"field": "a"}) is { "set", field = "a" }.
    """
    if isinstance(value, Lua):
        return value
    if value is None:
        return "nil"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, (int, float)):
        return repr(value)
    if isinstance(value, (str, os.PathLike)):
        return '"' + re.sub(r'[\x00-\x1f"\\]', lambda m: f"\\{ord(m[0]):03}", str(value)) + '"'
    inner = indent + "  "
    if isinstance(value, dict):
        listed, named = [], value
    elif isinstance(value, tuple) and value and isinstance(value[-1], dict):
        *listed, named = value
    else:
        listed, named = value, {}
    entries = [to_lua(element, inner) for element in listed]
    entries += [f"{key_of(key)} = {to_lua(element, inner)}" for key, element in named.items()]
    return "{\n" + "".join(f"{inner}{entry},\n" for entry in entries) + indent + "}"


def key_of(key):
    plain = isinstance(key, str) and key.isascii() and key.isidentifier() and key not in KEYWORDS
    return key if plain else f"[{to_lua(key)}]"
