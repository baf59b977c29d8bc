"""Values, taken apart in one process and built anew in the other.

The tests' process builds only the types that are listed here, from data. So an answer has no say
in how a value compares. That is why a reply is not a pickle, which runs code.
"""

import io
import re
from array import array
from collections import ChainMap, Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from decimal import Decimal
from fractions import Fraction
from functools import cache
from importlib import import_module
from itertools import chain
from operator import attrgetter
from pathlib import PosixPath, PurePosixPath, PureWindowsPath
from types import EllipsisType, MappingProxyType, NotImplementedType, SimpleNamespace
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

IMMUTABLE = (int, float, complex, str, bytes, tuple, frozenset)


@dataclass(frozen=True)
class Codec:
    parts: Callable[[Any], Iterable[Any]]
    build: Callable[..., Any]
    """Takes the parts as its arguments."""
    assign: Callable[[Any, Any], object] | None = None
    """For a mutable type: makes the first value equal to the second, in place."""
    empty: Callable[[], Any] | None = None
    """For a type that may hold itself, and so must exist before its parts do."""


def refill(old: Any, new: Any) -> None:
    old.clear()
    (old.update if hasattr(old, "update") else old.extend)(new)


def flat(mapping: Mapping[Any, Any]) -> Iterable[Any]:
    return chain.from_iterable(mapping.items())


def paired(*parts: Any) -> dict[Any, Any]:
    return dict(zip(parts[::2], parts[1::2], strict=True))


def _assign_slice(old: Any, new: Any) -> None:
    old[:] = new


def _assign_stream(old: Any, new: Any) -> None:
    old.__setstate__(new.__getstate__())


def _collection(kind: Any, mutable: bool = True) -> Codec:
    return Codec(iter, lambda *parts: kind(parts), *((refill, kind) if mutable else ()))


def _mapping(kind: Any) -> Codec:
    return Codec(flat, lambda *parts: kind(paired(*parts)), refill, kind)


def _stream(kind: Any) -> Codec:
    def build(content: Any, position: int) -> Any:
        (stream := kind(content)).seek(position)
        return stream

    return Codec(lambda stream: [stream.getvalue(), stream.tell()], build, _assign_stream)


def _text(build: Callable[[str], Any], text: Callable[[Any], str] = str) -> Codec:
    return Codec(lambda value: [text(value)], build)


class _Zone(tzinfo):
    """Makes a real `tzinfo` of the stand-in for one, such as a zone of `pytz`."""

    def __init__(self, inner: Any) -> None:
        self.inner = inner

    def utcoffset(self, moment: datetime | None) -> Any:
        return self.inner.utcoffset(moment)

    def dst(self, moment: datetime | None) -> Any:
        return self.inner.dst(moment)

    def tzname(self, moment: datetime | None) -> Any:
        return self.inner.tzname(moment)

    def __str__(self) -> str:
        return str(self.inner)


def _clock(kind: Any, *day: str) -> Codec:
    fields = attrgetter("fold", *day, "hour", "minute", "second", "microsecond")

    def parts(value: Any) -> list[Any]:
        zone = value.tzinfo
        return [zone.inner if type(zone) is _Zone else zone, *fields(value)]

    def build(zone: Any, fold: int, *numbers: int) -> Any:
        is_real = zone is None or issubclass(type(zone), tzinfo)
        return kind(*numbers, zone if is_real else _Zone(zone), fold=fold)

    return Codec(parts, build)


def _views(mapping: Any) -> dict[type, Codec]:
    return {
        type(mapping().keys()): Codec(iter, lambda *keys: mapping.fromkeys(keys).keys()),
        type(mapping().values()): Codec(iter, lambda *values: mapping(enumerate(values)).values()),
        type(mapping().items()): Codec(iter, lambda *items: mapping(items).items()),
    }


CODECS: dict[type, Codec] = {
    int: _text(lambda digits: int(digits, 16), hex),  # decimal digits take quadratic time to read
    complex: Codec(attrgetter("real", "imag"), complex),
    Fraction: Codec(Fraction.as_integer_ratio, Fraction),
    Decimal: _text(Decimal),
    bytes: _text(bytes.fromhex, bytes.hex),
    bytearray: Codec(lambda data: [bytes(data)], bytearray, refill),
    array: Codec(lambda a: [a.typecode, a.tobytes()], array, _assign_slice),
    tuple: _collection(tuple, mutable=False),
    frozenset: _collection(frozenset, mutable=False),
    list: _collection(list),
    set: _collection(set),
    deque: Codec(lambda d: [d.maxlen, *d], lambda most, *parts: deque(parts, most), refill),
    dict: _mapping(dict),
    Counter: _mapping(Counter),
    OrderedDict: _mapping(OrderedDict),
    defaultdict: Codec(
        lambda d: [d.default_factory, *flat(d)],
        lambda factory, *parts: defaultdict(factory, paired(*parts)),
        refill,
    ),
    ChainMap: Codec(attrgetter("maps"), ChainMap),
    MappingProxyType: Codec(flat, lambda *parts: MappingProxyType(paired(*parts))),
    **_views(dict),
    **_views(OrderedDict),
    SimpleNamespace: Codec(
        lambda value: flat(vars(value)),
        lambda *parts: SimpleNamespace(**paired(*parts)),
        lambda old, new: refill(vars(old), vars(new)),
        SimpleNamespace,
    ),
    range: Codec(attrgetter("start", "stop", "step"), range),
    slice: Codec(attrgetter("start", "stop", "step"), slice),
    EllipsisType: Codec(lambda _: [], lambda: ...),
    NotImplementedType: Codec(lambda _: [], lambda: NotImplemented),
    datetime: _clock(datetime, "year", "month", "day"),
    time: _clock(time),
    date: _text(date.fromisoformat),
    timedelta: Codec(attrgetter("days", "seconds", "microseconds"), timedelta),
    timezone: Codec(lambda zone: zone.__getinitargs__(), timezone),
    ZoneInfo: _text(ZoneInfo),
    UUID: _text(UUID),
    re.Pattern: Codec(attrgetter("pattern", "flags"), re.compile),
    io.StringIO: _stream(io.StringIO),
    io.BytesIO: _stream(io.BytesIO),
    **{kind: _text(kind) for kind in (PosixPath, PurePosixPath, PureWindowsPath)},
}
TYPES = {kind.__name__: kind for kind in (*CODECS, object, type(None), bool, float, str)}


# NumPy, pandas, SymPy and Sorted Containers. Each is imported once a value of its crosses.


def library_tag(value: Any) -> str | None:
    """None for a value that is of none of these libraries, or would not come out the same."""
    if (package := str(type(value).__module__).partition(".")[0]) in _LIBRARIES:
        with suppress(Exception):
            if name := _library(package).codec_for(value):
                return f"{package}.{name}"
    return None


def library_codec(tag: str) -> Codec:
    package, name = tag.split(".")
    return _library(package).codecs[name]


@cache
def _library(package: str) -> "_Library":
    return _LIBRARIES[package](import_module(package))


class _Library:
    codecs: dict[str, Codec]

    def __init__(self, module: Any) -> None:
        self.module = module

    def codec_for(self, value: Any) -> str | None:
        return name if (name := type(value).__name__) in self.codecs else None

    def _copy(self, value: Any, name: str) -> Any:
        return self.codecs[name].build(*self.codecs[name].parts(value))


class _NumPy(_Library):
    def __init__(self, np: Any) -> None:
        super().__init__(np)
        saved, load, assign = self._saved, self._load, self._assign
        self.codecs = {
            "ndarray": Codec(saved, load, assign),
            "matrix": Codec(saved, lambda data: np.matrix(load(data)), assign),
            "objects": Codec(
                lambda array: [array.shape, *array.flat],
                lambda shape, *cells: np.fromiter(cells, object, len(cells)).reshape(shape),
                assign,
            ),
            "scalar": Codec(saved, lambda data: load(data)[()]),
            "dtype": Codec(lambda dtype: saved(np.empty(0, dtype)), lambda data: load(data).dtype),
        }

    def codec_for(self, value: Any) -> str | None:
        np = self.module
        if isinstance(value, np.dtype):
            return None if value.hasobject else "dtype"
        if value.dtype.hasobject:
            return "objects" if type(value) is np.ndarray and value.dtype == object else None
        return "scalar" if isinstance(value, np.generic) else super().codec_for(value)

    def _saved(self, value: Any) -> list[bytes]:
        self.module.save(file := io.BytesIO(), value, allow_pickle=False)
        return [file.getvalue()]

    def _load(self, data: bytes) -> Any:
        return self.module.lib.format.read_array(io.BytesIO(data), allow_pickle=False)

    @staticmethod
    def _assign(old: Any, new: Any) -> None:
        if old.shape != new.shape:
            old.shape = new.shape
        if old.flags.writeable:
            old[...] = new


class _Pandas(_Library):
    def __init__(self, pd: Any) -> None:
        super().__init__(pd)
        column = self._column
        self.codecs = {
            "DataFrame": Codec(
                lambda f: [f.index, f.columns, *(column(series) for _, series in f.items())],
                self._frame,
                pd.DataFrame.__init__,
            ),
            "Series": Codec(
                lambda series: [column(series), series.index, series.name],
                lambda cells, rows, name: self._typed(pd.Series, *cells, index=rows, name=name),
                lambda old, new: old.__init__(new, name=new.name),
            ),
            "Index": Codec(lambda i: [column(i), i.name, getattr(i, "freqstr", None)], self._index),
            "RangeIndex": Codec(
                lambda i: [range(i.start, i.stop, i.step), i.name], pd.RangeIndex.from_range
            ),
            "MultiIndex": Codec(
                lambda i: [tuple(i.levels), tuple(i.codes), None, tuple(i.names)], pd.MultiIndex
            ),
            "Timestamp": Codec(
                attrgetter("asm8", "tz"),
                lambda moment, zone: pd.Timestamp(moment, tz="UTC").tz_convert(zone),
            ),
            "Timedelta": Codec(lambda span: [span.asm8], pd.Timedelta),
            "Period": Codec(lambda period: [str(period), period.freqstr], pd.Period),
            "Interval": Codec(attrgetter("left", "right", "closed"), pd.Interval),
            "NAType": Codec(lambda _: [], lambda: pd.NA),
            "NaTType": Codec(lambda _: [], lambda: pd.NaT),
        }

    def codec_for(self, value: Any) -> str | None:
        copy = self._copy(value, name := super().codec_for(value) or "Index")
        is_same = copy is value or getattr(copy, "equals", copy.__eq__)(value)
        return name if is_same and type(copy) is type(value) else None

    def _column(self, value: Any) -> tuple[Any, Any]:
        """The cells of a series or an index, and their type."""
        if isinstance(dtype := value.dtype, self.module.CategoricalDtype):
            return value.array.codes, (dtype.categories, dtype.ordered)
        is_numpys = not self.module.api.types.is_extension_array_dtype(dtype)
        return value.to_numpy(copy=True) if is_numpys else list(value), str(dtype)

    def _typed(self, kind: Any, cells: Any, dtype: Any, **labels: Any) -> Any:
        if isinstance(dtype, tuple):
            return kind(self.module.Categorical.from_codes(cells, *dtype), **labels)
        return kind(cells, dtype=str(dtype), **labels)

    def _index(self, cells: Any, name: Any, step: str | None) -> Any:
        index = self._typed(self.module.Index, *cells, name=name, tupleize_cols=False)
        return type(index)(index, freq=step) if step else index

    def _frame(self, rows: Any, names: Any, *columns: Any) -> Any:
        series = dict(enumerate(self._typed(self.module.Series, *cells) for cells in columns))
        frame = self.module.DataFrame(series, range(len(rows)))
        return frame.set_axis(rows).set_axis(names, axis=1)


class _SymPy(_Library):
    """SymPy runs a string as Python wherever it expects an expression, so it is never given one."""

    def __init__(self, sympy: Any) -> None:
        super().__init__(sympy)
        self.codecs = {
            "rational": Codec(attrgetter("p", "q"), lambda p, q: sympy.Rational(int(p), int(q))),
            "float": Codec(
                lambda number: [number._prec, *map(int, number._mpf_)],
                lambda bits, *mpf: sympy.Float._new(tuple(map(int, mpf)), int(bits), zero=False),
            ),
            "symbol": Codec(attrgetter("name", "assumptions0"), self._symbol),
            "constant": Codec(lambda value: [type(value).__name__], self._constant),
            "matrix": Codec(
                lambda matrix: [type(matrix).__name__, *matrix.shape, *matrix],
                self._matrix,
                lambda old, new: old == new or vars(old).update(vars(new)),
            ),
            "expression": Codec(self._tree, self._expression),
            "unevaluated": Codec(self._tree, lambda *tree: self._expression(*tree, evaluate=False)),
        }

    def codec_for(self, value: Any) -> str | None:
        for name in self.codecs:
            with suppress(Exception):
                if type(copy := self._copy(value, name)) is type(value) and copy == value:
                    inner = value if name == "matrix" else value.args
                    return name if all(map(self.codec_for, inner)) else None
        return None

    @staticmethod
    def _tree(value: Any) -> list[Any]:
        return [type(value).__name__, *value.args]

    def _checked(self, *parts: Any) -> tuple[Any, ...]:
        if not all(issubclass(type(part), self.module.Basic) for part in parts):
            raise TypeError("not an expression")
        return parts

    def _class(self, name: str, base: Any) -> Any:
        pieces = self.module.functions.elementary.piecewise
        if not issubclass(kind := getattr(self.module, name, None) or vars(pieces)[name], base):
            raise TypeError("not a class of SymPy's")
        return kind

    def _expression(self, name: str, *parts: Any, **options: bool) -> Any:
        return self._class(name, self.module.Basic)(*self._checked(*parts), **options)

    def _symbol(self, name: str, assumptions: dict[str, Any]) -> Any:
        if type(name) is not str or not re.fullmatch(r"\w+", name):
            raise ValueError("not a plain name")
        return self.module.Symbol(name, **assumptions)

    def _constant(self, name: str) -> Any:
        name = {"BooleanTrue": "true", "BooleanFalse": "false"}.get(name, name)
        return self._checked(getattr(self.module.S, name))[0]

    def _matrix(self, name: str, rows: int, columns: int, *cells: Any) -> Any:
        kind = self._class(name, self.module.MatrixBase)
        return kind(int(rows), int(columns), list(self._checked(*cells)))


class _SortedContainers(_Library):
    def __init__(self, module: Any) -> None:
        super().__init__(module)
        self.codecs = {
            name: self._collection(getattr(module, name))
            for name in ("SortedList", "SortedKeyList", "SortedSet")
        }
        self.codecs["SortedDict"] = Codec(
            lambda mapping: [mapping.key, *mapping.items()],
            lambda key, *items: module.SortedDict(key, items),
            refill,
        )

    @staticmethod
    def _collection(kind: Any) -> Codec:
        return Codec(lambda c: [c.key, *c], lambda key, *parts: kind(parts, key), refill)


_LIBRARIES: dict[str, type[_Library]] = {
    "numpy": _NumPy,
    "pandas": _Pandas,
    "sympy": _SymPy,
    "sortedcontainers": _SortedContainers,
}
