"""The test firmware and its digests, from what docs/guides/attestation.md says of them."""

import hashlib


def sha384(data):
    return hashlib.sha384(data).digest()


def code(line, size):
    return (f"{line}\n".encode() * size)[:size]


def runtime(release):
    return code(f"nimsim test runtime {release}", 3072)


ROM = code("nimsim test ROM", 1024)
LOADER = code("nimsim test loader", 723)
