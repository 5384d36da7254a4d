"""Usage: seeds.py FOLDER CAPTURE...

Fills FOLDER/frame with the frames of the captures, and FOLDER/capture with a few of those frames
in each form that the reader knows. It takes little-endian pcap files, and passes others on whole.
FOLDER/unit, FOLDER/csv and FOLDER/mctp get the examples below.
"""
import gzip
import hashlib
import struct
import sys
import zlib
from itertools import product
from pathlib import Path
from typing import Iterator

PCAP_MAGICS = (b"\xd4\xc3\xb2\xa1", b"\x4d\x3c\xb2\xa1")
UNITS = ("400G", "400 Gb/s", "50GB/s", "1 Mbit/sec", "1.2 µs", "1e-3 seconds", "512KiB", "20MB",
         "64 bytes", "250MHz", "75fps", "2.5km", "3 metres", "12 cycles", "1_000", "0xFF_FFFF",
         "18446744073709551615ps")
TABLES = (
    "time_ns,from,to,qp,transport,op,size\n0,0,1,17,rc,write,65536\n1250.5,1,0,0x11,rc,read,4KiB",
    '\ufeffRun 3\r\n;Src;Dst;Size (kB);Start [µs];Note\r\n0;0;1;1,5;1\u00a0200,125;"a;b"\r\n',
    "from to size t\n0 1 8 1700000000.000000001s\n# later\n1 0 1e3 1.7e9s\n",
    "64 0\n4096\t75.5\n1e6  100\n",
    "Sizes\ncdf;size_kB;remark\n0,5%;0,1;a\n100%;4\n",
)


def frames_of(content: bytes) -> Iterator[bytes]:
    offset = 24
    while content[:4] in PCAP_MAGICS and offset + 16 <= len(content):
        (size,) = struct.unpack_from("<I", content, offset + 8)
        yield content[offset + 16:offset + 16 + size]
        offset += 16 + size


def records_of(frame: bytes) -> Iterator[tuple[int, bytes]]:
    """Each with its link type."""
    yield 1, frame + struct.pack("<I", zlib.crc32(frame))
    yield 101, frame[14:]
    yield 113, b"\0\0\0\1\0\6" + frame[6:12] + b"\0\0" + frame[12:]
    yield 276, frame[12:14] + bytes(7) + b"\1\0\6" + frame[6:12] + b"\0\0" + frame[14:]
    for gre in (b"\x10\0\x88\xbe" + bytes(12), b"\0\0\x22\xeb\x20" + bytes(11)):
        ipv6 = struct.pack(">IHBB32x", 6 << 28, len(gre + frame), 47, 64)
        yield 1, frame[:12] + b"\x86\xdd" + ipv6 + gre + frame


def files_of(link_type: int, record: bytes, order: str) -> Iterator[bytes]:
    def block(kind: int, body: bytes) -> bytes:
        length = struct.pack(order + "I", len(body) + 12)
        return struct.pack(order + "I", kind) + length + body + length

    size, padded = len(record), record + bytes(-len(record) % 4)
    yield struct.pack(order + "IHH8xII8xII", 0xA1B2C3D4, 2, 4, 0, link_type, size, size) + record
    yield (block(0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1))
           + block(1, struct.pack(order + "H6xHHB3xHHq", link_type, 9, 1, 9, 14, 8, 1))
           + block(6, struct.pack(order + "12xII", size, size) + padded
                   + struct.pack(order + "HHI", 2, 4, 0))
           + block(3, struct.pack(order + "I", size) + padded))


def delivery_frames() -> Iterator[bytes]:
    """Each opcode with delivery headers: selective or not, with telemetry or not, and trimmed."""
    extensions = {0x00: 0, 0x06: 16, 0x07: 0, 0x0C: 16, 0x10: 4, 0x11: 4, 0x12: 12, 0x1C: 0}
    for (opcode, size), flags, dscp in product(extensions.items(), (0, 0x40, 0xC0), (26, 49)):
        size += 35 if opcode in (0x11, 0x1C) else 11
        size += (44 if flags & 0x80 else 0) + ({0x00: 4, 0x07: 16}.get(opcode, 0) if flags else 0)
        packet = struct.pack(">BBHIIB", 0xC0 | opcode, 0x41, 0xFFFF, 17, 5, flags) + bytes(size + 4)
        ip = struct.pack(">BBH4xBB10x", 0x45, dscp << 2 | 2, 28 + len(packet), 64, 17)
        udp = struct.pack(">3H2x", 0xC000, 4791, 8 + len(packet))
        yield bytes(12) + b"\x08\0" + ip + udp + packet


def control_packets() -> Iterator[bytes]:
    """NC-SI commands and responses without a checksum, bare and as mctp_fuzz.cpp takes packets."""
    for kind, payload in ((0x0A, b""), (0x18, b""), (0x8A, bytes(16)), (0x98, bytes(204))):
        body = struct.pack(">7BH8x", 2, 0, 1, 0, 5, kind, 0, len(payload)) + payload + bytes(4)
        yield body
        pieces = [body[at:at + 64] for at in range(0, len(body), 64)]
        packets = b""
        for number, piece in enumerate(pieces):
            flags = (number == 0) << 7 | (number == len(pieces) - 1) << 6 | number << 4
            packets += bytes([0x89 + len(piece), 0x64, 0x0F, 0, 0x21, 1, 9, 8, flags, *piece, 0])
        yield packets


def spdm_conversations() -> Iterator[bytes]:
    """Every request in order, for each version, as mctp_fuzz.cpp takes them."""
    for version, sizes in ((0x11, b""), (0x12, struct.pack("<II", 300, 300))):
        algorithms = struct.pack("<HBxII16x4B", 36, 1, 0x80, 2, 2, 0x20, 0x10, 0)
        requests = [b"\x10\x84\0\0"] + [bytes([version]) + rest for rest in (
            b"\xe1" + bytes(10) + sizes, b"\xe3\1\0" + algorithms, b"\x81\0\0",
            b"\x82\0\0\0\0\0\4", b"\x83\0\1" + bytes(32), b"\xe0\0\0", b"\xe0\1\3" + bytes(33))]
        yield b"".join(bytes([len(request)]) + request for request in requests)


def keep(folder: Path, content: bytes) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / hashlib.sha1(content).hexdigest()).write_bytes(content)


def main(folder: Path, captures: list[Path]) -> None:
    for name, texts in (("unit", UNITS), ("csv", TABLES)):
        for text in texts:
            keep(folder / name, text.encode())
    for packets in (*control_packets(), *spdm_conversations()):
        keep(folder / "mctp", packets)
    for frame in delivery_frames():
        keep(folder / "frame", frame)
    for capture in captures:
        content = capture.read_bytes()
        keep(folder / "capture", content)
        frames = list(frames_of(content))
        for frame in frames:
            keep(folder / "frame", frame)
        for link_type, record in records_of(frames[len(frames) // 2]) if frames else ():
            for order in "<>":
                for file in files_of(link_type, record, order):
                    keep(folder / "capture", file)
                    keep(folder / "capture", gzip.compress(file, mtime=0))


if __name__ == "__main__":
    main(Path(sys.argv[1]), [Path(name) for name in sys.argv[2:]])
