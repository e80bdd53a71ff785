"""The methods of an expression that only call a built-in function, with the expression as its first argument."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, Self, TypeVar

from tailrace.common.functions.aggregates import AGGREGATES
from tailrace.common.functions.registry import FUNCTIONS

_Owner = TypeVar("_Owner", bound="BuiltIns")


def help_of(function: str) -> str:
    entries: list[Any] = [*FUNCTIONS.get(function, {}).values(), *filter(None, [AGGREGATES.get(function)])]
    return "\n".join(f"{entry.usage}: {entry.help}" for entry in entries)


def with_parameters(function: str, parameters: str, build: Callable[..., Any]) -> Callable[..., Any]:
    """`build` gets the given arguments in order. In `parameters`, `a?` is optional and `*a` is any number."""
    kind = inspect.Parameter
    signature = inspect.Signature(
        [
            kind(name[1:], kind.VAR_POSITIONAL)
            if name[0] == "*"
            else kind(name.rstrip("?"), kind.POSITIONAL_OR_KEYWORD, default=None if name[-1] == "?" else kind.empty)
            for name in parameters.split()
        ]
    )
    optional = {place for place, name in enumerate(parameters.split()) if name[-1] == "?"}

    def invoke(*args: Any, **kwargs: Any) -> Any:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        given = list(bound.args)
        while len(given) - 1 in optional and given[-1] is None:
            given.pop()
        return build(*given)

    invoke.__dict__["__signature__"], invoke.__doc__ = signature, help_of(function)
    invoke.__name__ = invoke.__qualname__ = function.lower()
    return invoke


class _Property:
    def __init__(self, function: str) -> None:
        self._function, self.__doc__ = function, help_of(function)

    def __get__(self, instance: _Owner, owner: type) -> _Owner:
        return self if instance is None else instance._passed_to(self._function)


class _Method:
    def __init__(self, function: str, parameters: str = "") -> None:
        self._invoke = with_parameters(function, f"self {parameters}", lambda it, *rest: it._passed_to(function, *rest))

    def __get__(self, instance: _Owner, owner: type) -> Callable[..., _Owner]:
        return self._invoke if instance is None else functools.partial(self._invoke, instance)


class BuiltIns:
    def _passed_to(self, function: str, *others: Any) -> Self:
        raise NotImplementedError

    # Numbers
    abs = _Property("ABS")
    acos = _Property("ACOS")
    asin = _Property("ASIN")
    atan = _Property("ATAN")
    bin = _Property("BIN")
    cos = _Property("COS")
    cosh = _Property("COSH")
    cot = _Property("COT")
    degrees = _Property("DEGREES")
    exp = _Property("EXP")
    hex = _Property("HEX")
    ln = _Property("LN")
    log10 = _Property("LOG10")
    log2 = _Property("LOG2")
    radians = _Property("RADIANS")
    sign = _Property("SIGN")
    sin = _Property("SIN")
    sinh = _Property("SINH")
    sqrt = _Property("SQRT")
    tan = _Property("TAN")
    tanh = _Property("TANH")
    unhex = _Property("UNHEX")
    round = _Method("ROUND", "places")
    truncate = _Method("TRUNCATE", "n?")

    # Aggregates
    array_agg = _Property("ARRAY_AGG")
    avg = _Property("AVG")
    collect = _Property("COLLECT")
    count = _Property("COUNT")
    first_value = _Property("FIRST_VALUE")
    last_value = _Property("LAST_VALUE")
    max = _Property("MAX")
    min = _Property("MIN")
    stddev_pop = _Property("STDDEV_POP")
    stddev_samp = _Property("STDDEV_SAMP")
    sum = _Property("SUM")
    sum0 = _Property("SUM0")
    var_pop = _Property("VAR_POP")
    var_samp = _Property("VAR_SAMP")
    list_agg = _Method("LISTAGG", "separator?")
    percentile = _Method("PERCENTILE", "percentage frequency?")

    # Texts
    ascii = _Property("ASCII")
    char_length = _Property("CHAR_LENGTH")
    chr = _Property("CHR")
    from_base64 = _Property("FROM_BASE64")
    init_cap = _Property("INITCAP")
    lower_case = _Property("LOWER")
    reverse = _Property("REVERSE")
    to_base64 = _Property("TO_BASE64")
    upper_case = _Property("UPPER")
    md5 = _Property("MD5")
    sha1 = _Property("SHA1")
    sha224 = _Property("SHA224")
    sha256 = _Property("SHA256")
    sha384 = _Property("SHA384")
    sha512 = _Property("SHA512")
    btrim = _Method("BTRIM", "trim_str?")
    concat = _Method("CONCAT", "other")
    decode = _Method("DECODE", "charset")
    elt = _Method("ELT", "expr *exprs")
    encode = _Method("ENCODE", "charset")
    ends_with = _Method("ENDSWITH", "end_expr")
    inet_aton = _Method("INET_ATON")
    inet_ntoa = _Method("INET_NTOA")
    instr = _Method("INSTR", "s")
    json_quote = _Method("JSON_QUOTE")
    json_unquote = _Method("JSON_UNQUOTE")
    left = _Method("LEFT", "length")
    like = _Method("LIKE", "pattern escape?")
    locate = _Method("LOCATE", "s pos?")
    lpad = _Method("LPAD", "length pad")
    ltrim = _Method("LTRIM", "trim_str?")
    overlay = _Method("OVERLAY", "new_string starting length?")
    parse_url = _Method("PARSE_URL", "part_to_extract key?")
    position = _Method("POSITION", "haystack")
    printf = _Method("PRINTF", "*obj")
    regexp = _Method("REGEXP", "regex")
    regexp_count = _Method("REGEXP_COUNT", "regex")
    regexp_extract = _Method("REGEXP_EXTRACT", "regex extract_index?")
    regexp_extract_all = _Method("REGEXP_EXTRACT_ALL", "regex extract_index?")
    regexp_instr = _Method("REGEXP_INSTR", "regex")
    regexp_replace = _Method("REGEXP_REPLACE", "regex replacement")
    regexp_substr = _Method("REGEXP_SUBSTR", "regex")
    repeat = _Method("REPEAT", "n")
    replace = _Method("REPLACE", "search replacement")
    right = _Method("RIGHT", "length")
    rpad = _Method("RPAD", "length pad")
    rtrim = _Method("RTRIM", "trim_str?")
    sha2 = _Method("SHA2", "hash_length")
    similar = _Method("SIMILAR", "pattern")
    split = _Method("SPLIT", "delimiter")
    split_index = _Method("SPLIT_INDEX", "separator index")
    starts_with = _Method("STARTSWITH", "start_expr")
    str_to_map = _Method("STR_TO_MAP", "list_delimiter? key_value_delimiter?")
    substr = _Method("SUBSTR", "begin_index length?")
    substring = _Method("SUBSTRING", "begin_index length?")
    translate = _Method("TRANSLATE", "from_str to_str")
    trim = _Method("BTRIM", "character?")
    trim_leading = _Method("LTRIM", "character?")
    trim_trailing = _Method("RTRIM", "character?")
    url_decode = _Method("URL_DECODE")
    url_encode = _Method("URL_ENCODE")

    # Arrays and maps
    cardinality = _Property("CARDINALITY")
    element = _Property("ELEMENT")
    map_entries = _Property("MAP_ENTRIES")
    map_keys = _Property("MAP_KEYS")
    map_values = _Property("MAP_VALUES")
    array_append = _Method("ARRAY_APPEND", "addition")
    array_concat = _Method("ARRAY_CONCAT", "*arrays")
    array_contains = _Method("ARRAY_CONTAINS", "needle")
    array_distinct = _Method("ARRAY_DISTINCT")
    array_except = _Method("ARRAY_EXCEPT", "array")
    array_intersect = _Method("ARRAY_INTERSECT", "array")
    array_join = _Method("ARRAY_JOIN", "delimiter null_replacement?")
    array_max = _Method("ARRAY_MAX")
    array_min = _Method("ARRAY_MIN")
    array_position = _Method("ARRAY_POSITION", "needle")
    array_prepend = _Method("ARRAY_PREPEND", "addition")
    array_remove = _Method("ARRAY_REMOVE", "needle")
    array_reverse = _Method("ARRAY_REVERSE")
    array_slice = _Method("ARRAY_SLICE", "start_offset end_offset?")
    array_sort = _Method("ARRAY_SORT", "ascending_order? null_first?")
    array_union = _Method("ARRAY_UNION", "array")
    map_union = _Method("MAP_UNION", "*maps")

    # Bitmaps
    bitmap_and = _Method("BITMAP_AND", "bitmap2")
    bitmap_and_agg = _Method("BITMAP_AND_AGG")
    bitmap_and_cardinality_agg = _Method("BITMAP_AND_CARDINALITY_AGG")
    bitmap_andnot = _Method("BITMAP_ANDNOT", "bitmap2")
    bitmap_build = _Method("BITMAP_BUILD")
    bitmap_build_agg = _Method("BITMAP_BUILD_AGG")
    bitmap_build_cardinality_agg = _Method("BITMAP_BUILD_CARDINALITY_AGG")
    bitmap_cardinality = _Method("BITMAP_CARDINALITY")
    bitmap_from_bytes = _Method("BITMAP_FROM_BYTES")
    bitmap_or = _Method("BITMAP_OR", "bitmap2")
    bitmap_or_agg = _Method("BITMAP_OR_AGG")
    bitmap_or_cardinality_agg = _Method("BITMAP_OR_CARDINALITY_AGG")
    bitmap_to_array = _Method("BITMAP_TO_ARRAY")
    bitmap_to_bytes = _Method("BITMAP_TO_BYTES")
    bitmap_to_string = _Method("BITMAP_TO_STRING")
    bitmap_xor = _Method("BITMAP_XOR", "bitmap2")
    bitmap_xor_agg = _Method("BITMAP_XOR_AGG")
    bitmap_xor_cardinality_agg = _Method("BITMAP_XOR_CARDINALITY_AGG")

    # NULL
    if_null = _Method("IFNULL", "null_replacement")
