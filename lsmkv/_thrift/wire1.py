"""The structs, enums and service of `hbase1.thrift`, as this module's attributes."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import thriftpy2

_definitions = thriftpy2.load(str(Path(__file__).with_name("hbase1.thrift")))
globals().update({name: value for name, value in vars(_definitions).items() if name[0] != "_"})

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
