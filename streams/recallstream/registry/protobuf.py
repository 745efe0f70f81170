"""Protobuf: protoc compiles a schema, and Google's runtime parses its messages."""

import base64
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from functools import lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory
from google.protobuf.descriptor import FieldDescriptor
from google.type import date_pb2

from recallstream.errors import BadEvent, RecallstreamError
from recallstream.events.fields import SECOND
from recallstream.registry.values import Decoder, binary, decimal, float32, timestamp

type Convert = Callable[[Any], Any]

MAX_VALUES = 2_000_000
"""In a message and those that it holds. Two bytes can stand for any number of default values."""
_ROOT = "recallstream-root.proto"
_BUILT_IN = {
    "google/protobuf": files("grpc_tools") / "_proto/google/protobuf",
    "google/type": Path(date_pb2.__file__).parent,
    "confluent": Path(__file__).with_name("confluent"),
}
_SCALARS: dict[int, Convert] = {
    FieldDescriptor.TYPE_FLOAT: float32,
    FieldDescriptor.TYPE_BYTES: binary,
}
_WELL_KNOWN: dict[str, Convert] = {
    "google.protobuf.Timestamp": lambda it: timestamp(it.seconds * SECOND + it.nanos // 1_000),
    "confluent.type.Decimal": lambda it: decimal(it.value, it.scale),
    **{
        f"google.protobuf.{name}": json_format.MessageToDict
        for name in ("Struct", "Value", "ListValue")
    },
}


def _compile(sources: Mapping[str, str]) -> Any:
    """Confluent's registry sends each file compiled, in base64. Some others send only its text."""
    compiled = descriptor_pb2.FileDescriptorSet()
    with tempfile.TemporaryDirectory() as name:
        folder, paths = Path(name), dict(_BUILT_IN)
        for number, (imported_as, text) in enumerate(sources.items()):
            if ";" in text or "{" in text:
                # The registry's names never become paths on our disk.
                paths[imported_as] = path = folder / str(number)
                path.write_text(text, "utf-8")
            else:
                file = compiled.file.add()
                file.ParseFromString(base64.b64decode(text))
                file.name = imported_as
        (folder / "in").write_bytes(compiled.SerializeToString())
        flags = [f"--proto_path={imported_as}={path}" for imported_as, path in paths.items()]
        flags += ["--descriptor_set_in=in", "--descriptor_set_out=out", "--include_imports"]
        command = [sys.executable, "-m", "grpc_tools.protoc", *flags, _ROOT]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode < 0 or "Traceback" in done.stderr:
            raise RecallstreamError(f"protoc failed, with status {done.returncode}.")
        if done.returncode:
            raise ValueError(done.stderr.replace(name, ""))
        compiled.ParseFromString((folder / "out").read_bytes())
    pool = descriptor_pool.DescriptorPool()
    for file in compiled.file:
        pool.Add(file)
    return pool, compiled.file[-1]


class _Converters:
    """Turns messages into dicts, several times faster than `json_format`, and with real integers.

    A field that can be unset is left out if it is. Any other has its default, such as 0 or false.
    """

    def __init__(self) -> None:
        self.values = 0
        self._made = dict(_WELL_KNOWN)

    def of_message(self, descriptor: Any) -> Convert:
        if made := self._made.get(descriptor.full_name):
            return made
        if descriptor.file.name == "google/protobuf/wrappers.proto":
            inner = self._of_value(descriptor.fields[0]) or (lambda value: value)
            return lambda message: inner(message.value)
        fields: list[tuple[str, bool, Convert | None]] = []

        def convert(message: Any) -> dict[str, Any]:
            self.values += len(fields)
            if self.values > MAX_VALUES:
                raise BadEvent("too_large", f"it decodes to over {MAX_VALUES:,} values")
            found = {}
            for name, may_be_unset, read in fields:
                if not may_be_unset or message.HasField(name):
                    found[name] = read(getattr(message, name)) if read else getattr(message, name)
            return found

        self._made[descriptor.full_name] = convert  # First, since a message may hold its own type.
        fields += [(f.name, f.has_presence, self._of_field(f)) for f in descriptor.fields]
        return convert

    def _of_field(self, field: Any) -> Convert | None:
        if not field.is_repeated:
            return self._of_value(field)
        entry = field.message_type
        if is_map := bool(entry and entry.GetOptions().map_entry):
            field = entry.fields_by_name["value"]
        read = self._of_value(field) or (lambda value: value)
        if is_map:
            return lambda values: {str(key): read(values[key]) for key in sorted(values)}
        return lambda values: list(map(read, values))

    def _of_value(self, field: Any) -> Convert | None:
        if field.message_type:
            return self.of_message(field.message_type)
        if field.enum_type:
            names = {value.number: value.name for value in reversed(field.enum_type.values)}
            return lambda number: names.get(number, number)
        return _SCALARS.get(field.type)


def _message_indexes(data: bytes) -> tuple[tuple[int, ...], int]:
    """Which of the file's messages this is, and where it starts.

    Zigzag varints give a count, and then an index for each level of nesting. None means the first.

    >>> _message_indexes(b"\\x04\\x02\\x80\\x01body")
    ((1, 64), 4)
    """
    numbers, number, shift = list[int](), 0, 0
    for end, byte in enumerate(data[:100], 1):
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            numbers, number, shift = [*numbers, number >> 1], 0, 0
            if len(numbers) > numbers[0]:
                return tuple(numbers[1:]) or (0,), end
    raise ValueError("its message indexes are cut short")


def decoder(text: str, references: Mapping[str, str]) -> Decoder:
    """`references` gives each imported file by the name that it is imported as."""
    pool, root = _compile({**references, _ROOT: text})
    converters = _Converters()

    @lru_cache(1_000)
    def type_at(indexes: tuple[int, ...]) -> tuple[Any, Convert]:
        names, choices = [root.package] if root.package else [], root.message_type
        for index in indexes:
            names, choices = [*names, choices[index].name], choices[index].nested_type
        descriptor = pool.FindMessageTypeByName(".".join(names))
        return message_factory.GetMessageClass(descriptor), converters.of_message(descriptor)

    def decode(data: bytes) -> Any:
        indexes, start = ((0,), 1) if data[:1] == b"\0" else _message_indexes(data)
        message_class, convert = type_at(indexes)
        converters.values = 0
        return convert(message_class.FromString(data[start:]))

    return decode
