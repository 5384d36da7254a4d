"""An SPDM requester and a verifier of certificates, on python-ecdsa, which is not OpenSSL."""

import hashlib
import socket
import struct

import ecdsa
from ecdsa import der
from firmware import sha384
from serving import PATIENCE_S

GET_VERSION = bytes([0x10, 0x84, 0, 0])
DIGESTS, CERTIFICATE, CHALLENGE, MEASUREMENTS = 0x81, 0x82, 0x83, 0xE0
CAPABILITIES, ALGORITHMS = 0xE1, 0xE3


def elements(data):
    """Each DER element of `data`, whole and as its content."""
    while data:
        length, size = der.read_length(data[1:])
        yield data[:1 + size + length], data[1 + size:1 + size + length]
        data = data[1 + size + length:]


class Certificate:
    def __init__(self, encoded):
        self.encoded = encoded
        (self.signed, body), _, (_, bits) = elements(next(elements(encoded))[1])
        self.signature = bits[1:]
        _, _, _, self.issuer, _, self.subject, key, _ = (whole for whole, _ in elements(body))
        self.key = ecdsa.VerifyingKey.from_der(key, hashlib.sha384)
        self.extensions = {}
        for _, extension in elements(next(elements(list(elements(body))[7][1]))[1]):
            (name, _), *_, (_, value) = elements(extension)
            self.extensions[".".join(map(str, der.remove_object(name)[0]))] = value

    def is_from(self, issuer):
        return holds(issuer.key, self.signature, self.signed, ecdsa.util.sigdecode_der)


def holds(key, signature, message, form=ecdsa.util.sigdecode_string):
    try:
        return key.verify(signature, message, sigdecode=form)
    except ecdsa.BadSignatureError:
        return False


def is_trusted(chain, root):
    """`chain` runs from a root to the leaf."""
    return all(each.issuer == issuer.subject and each.is_from(issuer)
               for issuer, each in zip([root, *chain], chain))


def is_signed(transcript, version, purpose, leaf):
    """`transcript` ends with its signature."""
    message = transcript[:-96]
    if version == 0x12:
        context = f"responder-{purpose} signing".encode().rjust(36, b"\0")
        message = b"dmtf-spdm-v1.2.*" * 4 + context + sha384(message)
    return holds(leaf.key, transcript[-96:], message)


def blocks_in(reply):
    """Of a MEASUREMENTS response: each index with its type and value."""
    record, blocks = reply[8:8 + int.from_bytes(reply[5:8], "little")], {}
    while record:
        index, specification, size, kind, value_size = struct.unpack_from("<BBHBH", record)
        assert (specification, size) == (1, value_size + 3)
        blocks[index], record = (kind, record[7:4 + size]), record[4 + size:]
    assert len(blocks) == reply[4]
    return blocks


class Requester:
    """`said` is every message so far, both ways, until `take` empties it."""

    def __init__(self, serving, version=0x12):
        self.socket = socket.create_connection(
            ("127.0.0.1", int(serving.spdm.rpartition(":")[2])), PATIENCE_S)
        self.stream, self.version, self.said = self.socket.makefile("rb"), version, b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stream.close()
        self.socket.close()

    def frame(self, payload, command=1):
        self.socket.sendall(struct.pack(">III", command, 1, len(payload)) + payload)
        command, transport, size = struct.unpack(">III", self.stream.read(12))
        assert transport == 1
        return command, self.stream.read(size)

    def send(self, message):
        _, reply = self.frame(b"\5" + message)
        assert reply[0] == 5
        self.said += message + reply[1:]
        return reply[1:]

    def ask(self, code, param1=0, param2=0, rest=b""):
        return self.send(bytes([self.version, code, param1, param2]) + rest)

    def take(self):
        said, self.said = self.said, b""
        return said

    def capabilities(self, longest=4096):
        sizes = struct.pack("<II", longest, longest) if self.version == 0x12 else b""
        return self.ask(CAPABILITIES, rest=bytes(8) + sizes)

    def algorithms(self, signatures=0x90):
        return self.ask(ALGORITHMS, rest=struct.pack("<HBxII16x", 32, 1, signatures, 0x3))

    def negotiate(self, longest=4096):
        self.take()
        replies = [self.send(GET_VERSION), self.capabilities(longest), self.algorithms()]
        assert [reply[1] for reply in replies] == [0x04, 0x61, 0x63]
        return self.take()

    def slot(self):
        slot, left = b"", 1
        while left:
            reply = self.ask(CERTIFICATE, rest=struct.pack("<HH", len(slot), 0xFFFF))
            portion, left = struct.unpack_from("<HH", reply, 4)
            assert len(reply) == 8 + portion
            slot += reply[8:]
        return slot


def chain_in(slot):
    chain = [Certificate(whole) for whole, _ in elements(slot[52:])]
    assert slot[:52] == struct.pack("<I", len(slot)) + sha384(chain[0].encoded)
    return chain
