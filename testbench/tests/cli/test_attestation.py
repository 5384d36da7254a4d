"""SPDM over MCTP and Redfish's ComponentIntegrity, checked with a library that is not OpenSSL."""

import base64
import json
import re
import struct
import subprocess

import pytest
from firmware import LOADER, ROM, runtime, sha384
from redfish_client import Client, adapter, error_of
from scenario_text import flow
from serving import Serving
from spdm_client import (
    ALGORITHMS, CAPABILITIES, CERTIFICATE, CHALLENGE, DIGESTS, GET_VERSION, MEASUREMENTS,
    Certificate, Requester, blocks_in, chain_in, elements, is_signed, is_trusted)

# Node 1 is the one on the bus. Node 2 is refused.
FLEET = """
sim.seed = 7
topology = {kind = "star", nodes = 3}
nim.boot = {security_version = 3, rollback_counter = 2}
node.2.nim.boot.signer = "other"
""" + flow(size=64, count=1)
SERVED = ("--spdm", "0", "--spdm-node", "1", "--redfish", "0")
NONCE, OTHER_NONCE = bytes(range(32)), bytes(range(1, 33))
TCB_INFO = "2.23.133.5.4.1"
INTEGRITY = "/redfish/v1/ComponentIntegrity"
ACTION = "#ComponentIntegrity.SPDMGetSignedMeasurements"
INVALID, UNEXPECTED, UNSPECIFIED, UNSUPPORTED, TOO_LARGE, WRONG_VERSION = 1, 4, 5, 7, 0x0D, 0x41

each_version = pytest.mark.parametrize("version", [0x11, 0x12])


def expected_blocks(version):
    return {1: (0, sha384(ROM)), 2: (2, sha384(struct.pack("<I", 2))), 3: (1, sha384(LOADER)),
            4: (1, sha384(runtime(1))),
            5: (0x87 if version == 0x12 else 0x83, struct.pack("<Q", 3))}


def certificates_in(pem):
    return [Certificate(base64.b64decode(text))
            for text in re.findall(r"BEGIN CERTIFICATE-+([^-]+)-+END", pem)]


def chain_of(serving, node):
    resource = Client(serving).get(adapter(node) + "/Certificates/0")
    assert resource["CertificateType"] == "PEMchain"
    return certificates_in(resource["CertificateString"])[::-1]


def code_of(reply):
    assert reply[1] == 0x7F
    return reply[2]


@pytest.fixture(scope="module")
def served(program, tmp_path_factory):
    with Serving(program, FLEET, tmp_path_factory.mktemp("fleet"), *SERVED) as serving:
        serving.report()
        yield serving


@pytest.fixture(scope="module")
def root_of(program, served):
    """root_of(*flags) is the PEM text that `nimsim root-cert` prints."""
    scenario = served.report_file.with_name("served.toml")
    return lambda *flags: subprocess.check_output([program, "root-cert", scenario, *flags],
                                                  text=True)


@pytest.fixture(scope="module")
def leaf(served):
    return chain_of(served, 1)[-1]


@each_version
def test_a_challenge_authenticates_the_module(served, root_of, version):
    with Requester(served, version) as requester:
        negotiation = requester.negotiate()
        digests = requester.ask(DIGESTS)
        slot = requester.slot()
        reply = requester.ask(CHALLENGE, 0, 0xFF, NONCE)
        transcript = negotiation + requester.take()
        requester.ask(CHALLENGE, 0, 0, OTHER_NONCE)
        second = negotiation + requester.take()
        record = requester.ask(MEASUREMENTS, 0, 0xFF)[8:-34]
    chain = chain_in(slot)
    assert is_trusted(chain, *certificates_in(root_of()))
    assert digests[3:] == b"\1" + sha384(slot) == reply[3:52]
    assert reply[84:132] == sha384(record)
    assert is_signed(transcript, version, "challenge_auth", chain[-1])
    assert is_signed(second, version, "challenge_auth", chain[-1])
    # The recorded reply is no answer to a later nonce.
    assert not is_signed(transcript.replace(NONCE, OTHER_NONCE), version, "challenge_auth",
                         chain[-1])


@each_version
def test_measurements_are_the_images_and_are_signed(served, leaf, version):
    with Requester(served, version) as requester:
        negotiation = requester.negotiate()
        start = negotiation if version == 0x12 else b""
        assert requester.ask(MEASUREMENTS)[2] == 5
        assert set(blocks_in(requester.ask(MEASUREMENTS, 0, 3))) == {3}
        reply = requester.ask(MEASUREMENTS, 1, 0xFF, NONCE + b"\0")
        transcript = start + requester.take()
        assert blocks_in(reply) == expected_blocks(version)
        assert is_signed(transcript, version, "measurements", leaf)
        for forged in (transcript.replace(NONCE, OTHER_NONCE),
                       transcript.replace(sha384(runtime(1)), sha384(runtime(2)))):
            assert not is_signed(forged, version, "measurements", leaf)

        # A signature, another request and an error each start the transcript again.
        for before in ([], [(MEASUREMENTS,), (DIGESTS,)], [(MEASUREMENTS,), (MEASUREMENTS, 0, 6)]):
            for request in before:
                requester.ask(*request)
            requester.take()
            requester.ask(MEASUREMENTS, 1, 4, NONCE + b"\0")
            assert is_signed(start + requester.take(), version, "measurements", leaf)


def test_another_seeds_root_is_the_wrong_one(served, root_of, write):
    right, wrong = root_of(), root_of("--set", "sim.seed=8")
    chain = chain_of(served, 1)
    assert not chain[1].is_from(*certificates_in(wrong))
    pem = Client(served).get(adapter(1) + "/Certificates/0")["CertificateString"]
    path = write("chain.pem", pem)
    assert [subprocess.run(["openssl", "verify", "-x509_strict", "-no-CApath", "-no-CAstore",
                            "-CAfile", write("root.pem", root), "-untrusted", path, path],
                           capture_output=True).returncode for root in (right, wrong)] == [0, 2]


def test_certificates_say_that_they_are_for_tests_and_what_runs(served):
    chain = chain_of(served, 1)
    assert all(b"TEST KEYS" in each.subject for each in chain)
    # Mbed TLS, and so DMTF's requester, refuses an empty authority key identifier.
    assert [each.extensions["2.5.29.35"][4:] for each in chain] == [
        each.extensions["2.5.29.14"][2:] for each in (chain[0], *chain[:-1])]
    assert [TCB_INFO in each.extensions for each in chain] == [False, False, True, True]
    loader, last = ({whole[0]: content for whole, content in
                     elements(next(elements(each.extensions[TCB_INFO]))[1])} for each in chain[2:])
    sha384_fwid = bytes.fromhex("303d 0609608648016503040202 0430")
    assert loader == {0x80: b"nimsim", 0x84: b"\0", 0xA6: sha384_fwid + sha384(LOADER)}
    assert last == {0x80: b"nimsim", 0x82: b"1", 0x83: b"\3", 0x84: b"\1",
                    0xA6: sha384_fwid + sha384(runtime(1))}


def test_new_firmware_changes_the_alias_and_not_the_identity(served, program, tmp_path):
    before, neighbour = chain_of(served, 1), chain_of(served, 0)
    with Serving(program, FLEET, tmp_path, *SERVED, "--set", "node.1.nim.boot.firmware=2") as again:
        after = chain_of(again, 1)
    assert [old.encoded == new.encoded for old, new in zip(before, after)] == [True] * 3 + [False]
    assert after[-1].key != before[-1].key and is_trusted(after, before[0])
    assert [one.key == other.key for one, other in zip(before, neighbour)] == [True] + [False] * 3


@each_version
def test_requests_out_of_order_are_unexpected(served, version):
    with Requester(served, version) as requester:
        def later_ones():
            return {code_of(requester.ask(*request)) for request in (
                (DIGESTS,), (CERTIFICATE, 0, 0, b"\0\0\1\0"), (CHALLENGE, 0, 0, NONCE),
                (MEASUREMENTS,))}

        assert {code_of(requester.capabilities()), *later_ones()} == {UNEXPECTED}
        assert requester.send(GET_VERSION) == bytes.fromhex("10040000 0002 0011 0012")
        assert {code_of(requester.algorithms()), *later_ones()} == {UNEXPECTED}
        assert requester.capabilities() == requester.capabilities()  # A retry is allowed.
        assert later_ones() == {UNEXPECTED}
        # With no signature in common there is nothing to go on with.
        assert requester.algorithms(signatures=0x10)[12:20] == struct.pack("<II", 0, 2)
        assert {code_of(requester.algorithms()), *later_ones()} == {UNEXPECTED}
        requester.negotiate()
        assert code_of(requester.capabilities()) == UNEXPECTED
        requester.send(GET_VERSION)
        assert later_ones() == {UNEXPECTED}


def test_malformed_requests_get_their_errors(served):
    with Requester(served) as requester:
        assert requester.send(b"\x12\x84\0\0") == bytes([0x10, 0x7F, WRONG_VERSION, 0])
        requester.send(GET_VERSION)
        assert code_of(requester.send(b"\x13\xe1" + bytes(18))) == WRONG_VERSION
        assert code_of(requester.capabilities(longest=41)) == INVALID
        assert code_of(requester.ask(CAPABILITIES, rest=bytes(8))) == INVALID
        requester.capabilities()
        for tables, length in ((1, 32), (0, 36)):
            rest = struct.pack("<HBxII16x", length, 1, 0x80, 2)
            assert code_of(requester.ask(ALGORITHMS, tables, rest=rest)) == INVALID
        requester.algorithms()
        assert code_of(requester.send(b"\x11\x81\0\0")) == WRONG_VERSION
        assert requester.ask(0xE4) == bytes([0x12, 0x7F, UNSUPPORTED, 0xE4])
        assert {code_of(requester.send(b"\x12\x81\0"[:size])) for size in range(4)} == {INVALID}
        for request in ((DIGESTS, 0, 0, b"\0"), (CERTIFICATE, 1, 0, b"\0\0\1\0"), (CERTIFICATE,),
                        (CERTIFICATE, 0, 0, b"\0\x20\1\0"), (CHALLENGE, 0, 0, NONCE[1:]),
                        (CHALLENGE, 1, 0, NONCE), (CHALLENGE, 0, 2, NONCE), (MEASUREMENTS, 0, 6),
                        (MEASUREMENTS, 1, 1, NONCE), (MEASUREMENTS, 1, 1, NONCE + b"\1"),
                        (MEASUREMENTS, 0, 1, bytes(900))):
            assert code_of(requester.ask(*request)) == INVALID, request
        whole = requester.slot()
        requester.negotiate(longest=100)
        assert requester.slot() == whole and len(requester.take()) > len(whole) * 108 / 92
        assert requester.ask(CHALLENGE, 0, 0, NONCE) == struct.pack(
            "<4BI", 0x12, 0x7F, TOO_LARGE, 0, 4 + 48 + 32 + 2 + 96)


def test_the_port_carries_all_of_mctp(served):
    with Requester(served) as requester:
        assert requester.frame(b"Client Hello!\0", 0xDEAD) == (0xDEAD, b"Server Hello!\0")
        for request, response in (("008305", "000305 00 02 02 05"), ("008102", "000102 00 090100"),
                                  ("00830500", "000305 03"), ("00830b", "00030b 05"),
                                  ("000305", ""), ("7e00", ""), ("", "")):
            assert requester.frame(bytes.fromhex(request)) == (1, bytes.fromhex(response))
        _, link = requester.frame(struct.pack(">7BH12x", 2, 0, 1, 0, 5, 0x0A, 0, 0))
        assert (link[5], link[24] & 1) == (0x8A, 1)
        assert requester.frame(b"", 0x8001) == (0xFFFF, b"")
        assert requester.frame(b"", 0xFFFE) == (0xFFFE, b"")
    for transport, size, said in ((2, 0, "give --trans MCTP"), (1, 1025, "the module takes 1024")):
        with Requester(served) as requester:
            requester.socket.sendall(struct.pack(">III", 1, transport, size))
            assert requester.stream.read() == b""
        served.wait_for(said)


def sign(served, node, body):
    client = Client(served)
    return client.ask(client.get(f"{INTEGRITY}/{node}")["Actions"][ACTION]["target"], "POST",
                      body=body if isinstance(body, str) else json.dumps(body))


@pytest.mark.parametrize("indices", [None, [4, 1]])
def test_redfish_signs_the_same_measurements(served, leaf, indices):
    parameters = {"Nonce": NONCE.hex(), **({"MeasurementIndices": indices} if indices else {})}
    answer = json.loads(sign(served, 1, parameters).body)
    transcript = base64.b64decode(answer.pop("SignedMeasurements"))
    assert answer == {"Version": "1.2", "HashingAlgorithm": "TPM_ALG_SHA_384",
                      "SigningAlgorithm": "TPM_ALG_ECDSA_ECC_NIST_P384",
                      "Certificate": {"@odata.id": adapter(1) + "/Certificates/0"}}
    assert transcript.startswith(GET_VERSION) and is_signed(transcript, 0x12, "measurements", leaf)
    assert NONCE in transcript
    assert {index for index, (_, value) in expected_blocks(0x12).items()
            if struct.pack("<H", len(value)) + value in transcript} == set(indices or range(1, 6))


def test_redfish_lists_the_measurements(served):
    resource = Client(served).get(INTEGRITY + "/1")
    assert (resource["TargetComponentURI"], resource["Status"]["Health"]) == (adapter(1), "OK")
    *digests, version = resource["SPDM"]["MeasurementSet"]["Measurements"]
    assert [base64.b64decode(each["Measurement"]) for each in digests] == [
        value for _, value in expected_blocks(0x12).values()][:4]
    assert version["SecurityVersionNumber"] == "0000000000000003"


def test_the_action_names_a_bad_parameter(served):
    assert sign(served, 1, "").status == 200
    for body, word in (("{", "JSON"), ("[" * 9000, "nested"), ({"nonce": ""}, "no parameter"),
                       ({"Nonce": "ab"}, "Nonce"), ({"Nonce": "x" * 64}, "Nonce"),
                       ({"SlotId": 1}, "SlotId"), ({"SlotId": "0"}, "SlotId"),
                       *(({"MeasurementIndices": each}, "MeasurementIndices")
                         for each in ([], [6], [1, 1], [1, 255], [-1], [257], [255.5], 1))):
        response = sign(served, 1, body)
        assert error_of(response)[0] == 400 and word in response.body.decode(), body
    response = Client(served).ask(f"{INTEGRITY}/1/Actions/{ACTION[1:]}")
    assert (response.status, response.headers["Allow"]) == (405, "POST")


def test_a_refused_module_says_why_and_attests_nothing(served, program, tmp_path):
    get = Client(served).get
    for resource in (get(adapter(2)), get(INTEGRITY + "/2")):
        assert resource["Status"]["Health"] == "Critical" and "SPDM" not in resource
        assert "not the vendor's" in resource["Status"]["Conditions"][0]["MessageArgs"][1]
        assert resource["Oem"]["Nimsim"]["Boot"]["status"] == "wrong_key"
    assert [get(adapter(n) + "/Ports/0")["LinkStatus"] for n in (1, 2)] == ["LinkUp", "LinkDown"]
    assert get(adapter(2) + "/Certificates")["Members"] == []
    assert error_of(sign(served, 2, {})) == (409, "OperationFailed")

    scenario = "node.0.nim.boot.security_version = 0\n" + flow()
    with Serving(program, scenario, tmp_path, "--spdm", "0", "--ncsi", "ncsi.jsonl") as serving:
        serving.report()
        with Requester(serving) as requester:
            requester.negotiate()
            assert {code_of(requester.ask(code)) for code in (DIGESTS, MEASUREMENTS)} == {
                UNSPECIFIED}
    lines = map(json.loads, (tmp_path / "ncsi.jsonl").read_text().splitlines())
    assert {line["node"]: line["values"] for line in lines if line["command"] == "link_status"} == {
        0: {"link_up": 0, "boot_refusal": 4}, 1: {"link_up": 0}}


@pytest.mark.parametrize("flags, said", [
    (["--spdm", "0.0.0.0:0"], "loopback alone"),
    (["--spdm", "0", "--redfish", "0", "--token-file", "token"], "a way round --token-file"),
    (["--spdm", "0", "--spdm-node", "2"], "--spdm-node 2 names no node"),
    (["--redfish", "0", "--spdm-node", "1"], "--spdm-node needs --spdm")])
def test_bad_flags_are_refused(nimsim, write, flags, said):
    write("token", "a-token-for-one-test")
    result = nimsim("serve", write("scenario.toml", flow()), *flags, timeout=60)
    assert result.returncode == 2 and said in result.stderr
