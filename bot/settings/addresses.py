"""A host and a port, as settings give them."""

import re
import socket
from typing import Annotated, NamedTuple

from pydantic import PlainValidator
from pydantic_settings import NoDecode

_HOST = r"\[[0-9a-fA-F:]{2,39}(%\w{1,15})?\]|([\w-]{1,63}\.)*[\w-]{0,63}"
_ADDRESS = re.compile(rf"((?P<host>{_HOST}):)?(?P<port>\d{{1,5}})", re.ASCII)


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def listen(self) -> socket.socket:
        """It may wait for DNS. A name with both kinds of address, such as localhost, gets IPv4."""
        found = socket.getaddrinfo(*self, type=socket.SOCK_STREAM)
        family, *_, place = min(found, key=lambda one: one[0] != socket.AF_INET)
        return socket.create_server(place, family=family)


def _address(given: object) -> Address:
    """A port alone is on loopback. `:9464` is on every interface, as Prometheus has it."""
    found = _ADDRESS.fullmatch(str(given).strip())
    if not found or not 0 < int(found["port"]) < 2**16:
        raise ValueError('write a host and a port from 1 to 65535, as in "127.0.0.1:9464"')
    host = "127.0.0.1" if found["host"] is None else found["host"].strip("[]") or "0.0.0.0"
    return Address(host, int(found["port"]))


GivenAddress = Annotated[Address, NoDecode, PlainValidator(_address)]
OptionalAddress = Annotated[Address | None, NoDecode, PlainValidator(_address)]
