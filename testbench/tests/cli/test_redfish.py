"""The Redfish service of `nimsim serve`: its resources, its guards and its limits."""

import base64
import contextlib
import http.client
import json
import shutil
import socket
import subprocess
import time
from xml.etree import ElementTree

import pytest
from redfish_client import CHASSIS, SESSIONS, Client, adapter, error_of, response_on
from scenario_text import flow, flow_back, frames
from serving import PATIENCE_S, Serving, counters_in, tls_flags

# Pauses and FCS errors, and no two ports alike.
BUSY = (
    'sim.payload = "virtual"\nlink.bit_error_rate = 2e-7\n'
    'node.1.host.memory = {stall_start = "10us", stall = "200us"}\n'
    + flow(count=4, mtu=1024, timeout=7)
    + flow_back(size=100, count=70, port=1, priority=5, timeout=7)
)
QUIET = flow(size=64, count=1)
ROOT = "/redfish/v1/"
SECTIONS = ("DropReasons", "Watermarks", "Histograms", "Counters")


def leaves(tree, path=""):
    if not isinstance(tree, (dict, list)):
        return {path[1:]: tree}
    branches = tree.items() if isinstance(tree, dict) else enumerate(tree)
    return {k: v for name, each in branches for k, v in leaves(each, f"{path}.{name}").items()}


def standard_numbers(resource):
    return {name: value for name, value in leaves(resource).items()
            if isinstance(value, int) and not name.startswith("Oem.")}


def oem_counters(resource):
    sections = [leaves(resource["Oem"]["Nimsim"][name]) for name in SECTIONS]
    return sorted(pair for section in sections for pair in section.items())


@pytest.fixture(scope="module")
def plain(program, tmp_path_factory):
    with Serving(program, BUSY, tmp_path_factory.mktemp("plain"), "--redfish", "0") as serving:
        serving.report()
        yield Client(serving)


@pytest.fixture(scope="module")
def guarded(program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    flags, certificate, token = tls_flags(folder)
    with Serving(program, QUIET, folder, "--redfish", "0", *flags) as serving:
        serving.report()
        yield Client(serving, certificate, token)


@pytest.fixture(params=["plain", "guarded"])
def either(request):
    return request.getfixturevalue(request.param)


def test_every_link_resolves_to_a_type_that_the_metadata_lists(plain):
    found, waiting = {}, [plain.get("/redfish")["v1"]]
    while waiting:
        if (path := waiting.pop()) not in found:
            found[path] = plain.get(path)
            assert found[path]["@odata.id"] == path
            waiting += [v for k, v in leaves(found[path]).items() if k.endswith("@odata.id")]
    # Five at the top; for each module nine resources, and four for each port.
    assert len(found) == 5 + 2 * (9 + 2 * 4)
    metadata = ElementTree.fromstring(plain.ask(ROOT + "$metadata").body)
    listed = {each.get("Namespace") for each in metadata.iterfind(".//{*}Include")}
    spaces = {path: each["@odata.type"][1:].rpartition(".")[0] for path, each in found.items()}
    assert listed == {*spaces.values(), "Session.v1_7_0"}
    for path, space in spaces.items():
        assert {plain.ask(path, method).headers["Link"] for method in ("GET", "HEAD")} == {
            f"<http://redfish.dmtf.org/schemas/v1/{space}.json>; rel=describedby"}
    assert {each["url"] for each in plain.get(ROOT + "odata")["value"]} == {
        ROOT, CHASSIS, ROOT + "ComponentIntegrity"}


def test_standard_properties_are_the_reports_counters(plain):
    ever_counted = set()
    for node, tree in plain.serving.report()["nodes"].items():
        count = leaves(tree)
        for p in (0, 1):
            port = plain.get(f"{adapter(node)}/Ports/{p}/Metrics")
            assert standard_numbers(port) == {
                "RXBytes": count[f"port{p}.rx_bytes_phy"],
                "TXBytes": count[f"port{p}.tx_bytes_phy"],
                "Networking.RXFrames": count[f"port{p}.rx_packets_phy"],
                "Networking.TXFrames": count[f"port{p}.tx_packets_phy"],
                "Networking.RXFCSErrors": count[f"cable{p}.drops.rx_crc_errors_phy"],
                "Networking.RXUndersizeFrames": count[f"nim.parser{p}.drops.runt"],
                "Networking.RXOversizeFrames": count[f"nim.parser{p}.drops.oversize"],
                "Networking.TXPauseXOFFFrames": count[f"nim.egress.port{p}.pfc_pauses"],
                "Networking.TXPauseXONFrames": count[f"nim.egress.port{p}.pfc_resumes"],
            }
            ever_counted |= {name for name, value in standard_numbers(port).items() if value}
            function = plain.get(f"{adapter(node)}/NetworkDeviceFunctions/{p}/Metrics")
            assert standard_numbers(function) == {
                way + name: sum(count[f"{block}{priority}_{unit}"] for priority in range(8))
                for way, block in (("RX", f"nim.parser{p}.rx_prio"),
                                   ("TX", f"nim.egress.port{p}.tx_prio"))
                for name, unit in (("Frames", "packets"), ("Bytes", "bytes"))
            }
        assert standard_numbers(plain.get(adapter(node) + "/Metrics")) == {
            "RXBytes": count["port0.rx_bytes_phy"] + count["port1.rx_bytes_phy"],
            "TXBytes": count["port0.tx_bytes_phy"] + count["port1.tx_bytes_phy"],
        }
    # No module sends a frame of a bad size.
    assert set(standard_numbers(port)) - ever_counted == {
        "Networking.RXUndersizeFrames", "Networking.RXOversizeFrames"}


def test_frames_that_are_too_long_are_counted(program, tmp_path):
    scenario = 'topology.kind = "tester"\nnim.ingress.max_frame = 2000\n'
    scenario += frames(to="host", size=3000, count=3)
    with Serving(program, scenario, tmp_path, "--redfish", "0") as serving:
        serving.report()
        metrics = standard_numbers(Client(serving).get(adapter(0) + "/Ports/0/Metrics"))
    assert {name: value for name, value in metrics.items() if value} == {
        "RXBytes": 9000, "Networking.RXFrames": 3, "Networking.RXOversizeFrames": 3}


def test_oem_has_every_counter_once(plain):
    report = plain.serving.report()
    for node, tree in counters_in(report).items():
        counters = sorted(leaves(tree).items())
        assert oem_counters(plain.get(adapter(node) + "/Metrics")) == counters
        for p in (0, 1):
            own = (f"port{p}.", f"cable{p}.", f"nim.parser{p}.", f"nim.buffer.port{p}.",
                   f"nim.egress.port{p}.")
            assert oem_counters(plain.get(f"{adapter(node)}/Ports/{p}/Metrics")) == [
                each for each in counters if each[0].startswith(own)]

    oem, nim = plain.get(adapter(1) + "/Metrics")["Oem"]["Nimsim"], report["nodes"]["1"]["nim"]
    assert oem["Final"] is True
    assert oem["SimulatedTimePs"] == round(report["sim_time_ns"] * 1000)
    assert sum(leaves(oem["DropReasons"]).values()) > 0
    assert oem["DropReasons"]["nim"]["parser1"] == {"drops": nim["parser1"]["drops"]}
    assert oem["Watermarks"]["nim"]["buffer"]["peak_bytes"] == nim["buffer"]["peak_bytes"] > 0
    assert oem["Histograms"]["nim"]["buffer"]["port0"] == {
        "prio3_wait_ns": nim["buffer"]["port0"]["prio3_wait_ns"]}


def test_the_inventory_is_the_scenarios(program, tmp_path):
    scenario = 'link.rate = "100Gbps"\nhost.pcie = {generation = 4, lanes = 8}\n' + QUIET
    with Serving(program, scenario, tmp_path, "--redfish", "0") as serving:
        get = Client(serving).get
        assert get(adapter(1))["Controllers"][0]["PCIeInterface"] == {
            "PCIeType": "Gen4", "LanesInUse": 8}
        port = get(adapter(1) + "/Ports/1")
        assert (port["LinkStatus"], port["CurrentSpeedGbps"]) == ("LinkUp", 100)
        mac = get(adapter(1) + "/NetworkDeviceFunctions/1")["Ethernet"]["MACAddress"]
        assert port["Ethernet"]["AssociatedMACAddresses"] == [mac]
        assert len(bytes.fromhex(mac.replace(":", ""))) == 6
        assert get(adapter(0) + "/Ports/1")["Ethernet"]["AssociatedMACAddresses"] != [mac]


def test_a_running_scenario_shows_one_moment_in_each_response(program, tmp_path):
    scenario = flow(size=64, count=100_000, interval="10us")
    with Serving(program, scenario, tmp_path, "--redfish", "0", "--slowdown", "1000") as serving:
        client, seen, give_up = Client(serving), {}, time.monotonic() + PATIENCE_S
        while len(set(seen.values())) < 3:
            assert time.monotonic() < give_up
            metrics = client.get(adapter(0) + "/Ports/0/Metrics")
            oem, sent = metrics["Oem"]["Nimsim"], metrics["Networking"]["TXFrames"]
            assert oem["Final"] is False
            assert sent == oem["Counters"]["port0"]["tx_packets_phy"]
            assert sent == pytest.approx(oem["SimulatedTimePs"] / 10e6, abs=1)
            assert seen.setdefault(oem["SimulatedTimePs"], sent) == sent
            time.sleep(0.02)
        assert list(seen) == sorted(seen)


@pytest.mark.skipif(not shutil.which("redfishtool"), reason="redfishtool is not installed")
def test_redfishtool_reads_it(plain, guarded):
    def tool(client, *words):
        done = subprocess.run(["redfishtool", "-n", "-r", client.serving.redfish, *words],
                              capture_output=True, text=True, timeout=PATIENCE_S)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def openly(*words):
        return tool(plain, "-S", "Never", "-A", "None", *words)

    assert openly("versions") == {"v1": ROOT}
    assert [each["Id"] for each in openly("Chassis", "list")["Members"]] == ["0", "1"]
    here = openly("Chassis", "-I", "1", "get")
    for step in ("NetworkAdapters", "Members.0", "Ports", "Members.0", "Metrics"):
        here = openly("raw", "GET", leaves(here)[step + ".@odata.id"])
    assert here["RXBytes"] == plain.serving.report()["nodes"]["1"]["port0"]["rx_bytes_phy"] > 0
    password = ["-u", "any", "-p", guarded.token]
    for login in (password, ["-A", "Session", *password], ["-A", "Session", "-t", guarded.token]):
        assert tool(guarded, "-S", "Always", *login, "Chassis", "-I", "0", "get")["Id"] == "0"


@pytest.mark.parametrize("method", ["POST", "PATCH", "PUT", "DELETE", "FROB"])
def test_it_is_read_only(plain, method):
    response = plain.ask(adapter(0), method, body='{"Name": "x"}')
    assert error_of(response) == (405, "OperationNotAllowed")
    assert response.headers["Allow"] == "GET, HEAD"


@pytest.mark.parametrize("path", ["/", CHASSIS + "/2", CHASSIS + "/00", CHASSIS + "/0/x",
                                  adapter(0) + "/Ports/2", adapter(0) + "/Metrics/RXBytes"])
def test_what_is_not_there_is_not_found(plain, path):
    assert error_of(plain.ask(path))[0] == 404


def test_queries_and_versions_follow_the_standard(plain):
    assert error_of(plain.ask(CHASSIS + "?$top=1")) == (501, "QueryNotSupported")
    assert plain.ask(CHASSIS + "?a=b&%24top=1").status == 501
    assert plain.get(CHASSIS + "/?a=b") == plain.get(CHASSIS)
    assert error_of(plain.ask(ROOT, headers={"OData-Version": "5.0"}))[0] == 412


@pytest.mark.parametrize("accept, for_json, for_xml", [
    ("text/plain", 406, 406), ("application/json", 200, 406), ("application/xml", 406, 200),
    ("*/*", 200, 200), ("application/*;charset=utf-8", 200, 200), ("text/*", 406, 406),
    ('Application/JSON; charset="UTF-8"', 200, 406), ("*/*;charset=utf-16", 406, 406),
    ("text/html, */*;q=0.08", 200, 200), ("*/*, application/json;q=0.0", 406, 200),
    ("application/*;q=0, application/json", 200, 406), ("application/jsonx", 406, 406)])
def test_the_accept_header_is_heeded(plain, accept, for_json, for_xml):
    statuses = [plain.ask(path, headers={"Accept": accept}).status
                for path in (CHASSIS, ROOT + "$metadata")]
    assert statuses == [for_json, for_xml]


def test_a_session_opens_the_service_until_it_is_deleted(guarded):
    first, second = (guarded.log_in(guarded.token, SESSIONS + end) for end in ("", "/Members"))
    assert (first.status, second.status) == (201, 201)
    places, tokens = ([each.headers[name] for each in (first, second)]
                      for name in ("Location", "X-Auth-Token"))
    assert len({*tokens, guarded.token}) == 3
    assert [each["@odata.id"] for each in guarded.get(SESSIONS)["Members"]] == places
    assert json.loads(first.body) == guarded.get(places[0])
    assert guarded.get(places[0])["UserName"] == "me" and tokens[0].encode() not in first.body
    for place, token in zip(places, tokens):
        own = {"X-Auth-Token": token}
        assert guarded.ask(CHASSIS, headers=own).status == 200
        assert guarded.ask(SESSIONS, headers=own).headers["Allow"] == "GET, HEAD, POST"
        assert guarded.ask(place, "PATCH", own).headers["Allow"] == "GET, HEAD, DELETE"
        assert guarded.ask(place, "DELETE").status == 401
        assert guarded.ask(place, "DELETE", own).status == 204
        assert guarded.ask(CHASSIS, headers=own).status == 401
        assert guarded.ask(place, headers={"X-Auth-Token": guarded.token}).status == 404


def test_a_login_needs_tls_the_token_and_room(plain, guarded):
    refused = plain.log_in("any")
    assert error_of(refused)[0] == 405 and b"needs TLS" in refused.body
    assert [guarded.log_in(each).status for each in ("", guarded.token[:-1])] == [401, 401]
    for body in ("", "{", "[]", '{"UserName": "me"}', '{"UserName": "me", "Password": 7}'):
        assert error_of(guarded.ask(SESSIONS, "POST", body=body))[0] == 400
    places = [guarded.log_in(guarded.token).headers["Location"] for _ in range(64)]
    assert error_of(guarded.log_in(guarded.token)) == (503, "SessionLimitExceeded")
    for place in places:
        assert guarded.ask(place, "DELETE", {"X-Auth-Token": guarded.token}).status == 204
    assert guarded.get(SESSIONS)["Members@odata.count"] == 0


def test_one_connection_carries_a_head_and_then_a_get(either):
    with either.connect() as connection:
        connection.sendall(b"HEAD /redfish HTTP/1.1\r\nHost: localhost\r\n\r\n"
                           b"GET /redfish HTTP/1.0\r\nHost: localhost\r\n\r\n")
        head, get, body = connection.makefile("rb").read().split(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 200") and get.startswith(b"HTTP/1.0 200")
    assert f"Content-Length: {len(body)}".encode() in head.split(b"\r\n")


@pytest.mark.parametrize("host, status", [
    ("LocalHost:80", 200), ("127.0.0.2", 200), ("[::1]:80", 200), ("[::1]", 200), ("", 403),
    ("a.example", 403), ("127.0.0.1.example", 403), ("localhost.example:80", 403),
    ("192.0.2.1", 403), ("[::2]", 403), ("[", 403)])
def test_without_a_token_the_host_header_must_be_loopback(plain, host, status):
    assert plain.ask(ROOT, headers={"Host": host}).status == status


def test_the_token_opens_all_but_the_root_which_is_open(guarded):
    def basic(text):
        return {"Authorization": "Basic " + base64.b64encode(text.encode()).decode()}

    def forms(token):
        return [{"X-Auth-Token": token}, {"Authorization": "Bearer " + token},
                *(basic(f"{user}:{token}") for user in ("", "a", "ab"))]

    token = guarded.token
    for headers in forms(token):
        assert guarded.ask(CHASSIS, headers={**headers, "Host": "a.example"}).status == 200
    odd = [{"Authorization": text} for text in ("Basic", "Basic ====", "Basic !", "Other " + token)]
    for headers in [{}, basic(token), *odd, *forms(""), *forms(token[:-1]), *forms(token * 2)]:
        response = guarded.ask(CHASSIS, headers=headers)
        assert error_of(response) == (401, "NoValidSession"), headers
        assert response.headers["WWW-Authenticate"].startswith("Basic")
    for path in ("/redfish", ROOT, ROOT + "odata", ROOT + "$metadata"):
        assert (guarded.ask(path).status, guarded.ask(path, "POST").status) == (200, 401)
    assert guarded.ask(CHASSIS + "/9").status == 401


def test_with_tls_plain_http_gets_no_answer(guarded):
    with guarded.tcp() as connection, pytest.raises((ConnectionError, http.client.BadStatusLine)):
        connection.sendall(b"GET /redfish HTTP/1.1\r\nHost: localhost\r\n\r\n")
        response_on(connection)
    assert guarded.get(CHASSIS)["Members@odata.count"] == 2


GET = b"GET /redfish HTTP/1.1\r\nHost: localhost\r\n"
CHUNKED = GET + b"Transfer-Encoding: chunked\r\n\r\n"


def with_header_of(size):
    return (GET + b"X: ").ljust(size - 4, b"x") + b"\r\n\r\n"


def with_body_of(size):
    return GET + b"Content-Length: %d\r\n\r\n" % size + b"x" * size


REQUESTS = {
    "not HTTP": (b"\x00\xff\r\n\r\n", 400),
    "version": (b"GET /redfish HTTP/9.9\r\n\r\n", 400),
    "field": (GET + b"no colon\r\n\r\n", 400),
    "length": (GET + b"Content-Length: -1\r\n\r\n", 400),
    "chunk": (CHUNKED + b"zz\r\n", 400),
    "not UTF-8": (b"GET /\xff\xfe HTTP/1.1\r\nHost: localhost\r\nX-Auth-Token: TOKEN\r\n\r\n", 404),
    "largest header": (with_header_of(8192), 200),
    "header": (with_header_of(8193), 431),
    "many fields": (GET + b"X: y\r\n" * 5000 + b"\r\n", 431),
    "target": (b"GET /" + b"x" * 100_000, 431),
    "largest body": (with_body_of(16384), 200),
    "body": (with_body_of(16385), 413),
    "huge body": (with_body_of(1 << 20), 413),
    "chunks": (CHUNKED + (b"1000\r\n" + b"x" * 4096 + b"\r\n") * 5, 413),
}


@pytest.mark.parametrize("name", REQUESTS)
def test_malformed_and_oversized_requests_get_their_error(either, name):
    data, status = REQUESTS[name]
    response = either.send(data.replace(b"TOKEN", (either.token or "none").encode()))
    assert (response.status if status == 200 else error_of(response)[0]) == status
    assert either.get(CHASSIS)["Members@odata.count"] == 2


def test_stalled_clients_are_dropped_while_others_are_served(plain, guarded):
    with contextlib.ExitStack() as stack:
        def opened(connection, data=b""):
            stack.enter_context(connection).sendall(data)
            return connection

        # It asks for more than any socket's buffers hold, and reads none of it.
        deaf = stack.enter_context(socket.socket())
        deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        deaf.settimeout(PATIENCE_S)
        deaf.connect(plain.address)
        silent = [opened(plain.tcp()), opened(guarded.tcp()), opened(guarded.tcp(), b"\x16\x03")]
        halves = [opened(client.connect(), data) for client in (plain, guarded)
                  for data in (GET, with_body_of(10)[:-1])]
        assert plain.get(CHASSIS)["Members"] == guarded.get(CHASSIS)["Members"]
        with pytest.raises(ConnectionError):
            while True:
                deaf.sendall(f"GET {ROOT}$metadata HTTP/1.1\r\nHost: [::1]\r\n\r\n".encode() * 99)
        assert [error_of(response_on(each))[0] for each in halves] == [408] * 4
        assert [each.recv(1) for each in silent + halves] == [b""] * 7


def test_a_hundred_clients_at_once_get_the_same_answer(either):
    path = adapter(0) + "/NetworkDeviceFunctions/0/Metrics"
    request = f"GET {path} HTTP/1.1\r\nHost: localhost\r\nX-Auth-Token: {either.token}\r\n\r\n"
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(either.connect()) for _ in range(100)]
        for each in connections:
            each.sendall(request.encode())
        responses = [response_on(each) for each in connections]
    expected = either.get(path)
    assert [json.loads(each.body) for each in responses] == [expected] * 100


def test_connections_beyond_the_limit_wait_and_none_holds_up_the_exit(program, tmp_path):
    with Serving(program, QUIET, tmp_path, "--redfish", "0") as serving:
        serving.report()
        with contextlib.ExitStack() as stack:
            held = [stack.enter_context(Client(serving).tcp()) for _ in range(257)]
            for each in held[-2:]:
                each.sendall(GET + b"\r\n")
            assert response_on(held[255]).status == 200
            held[256].settimeout(0.3)
            with pytest.raises(TimeoutError):
                held[256].recv(1)
            held[0].close()
            held[256].settimeout(PATIENCE_S)
            assert response_on(held[256]).status == 200
            held[256].sendall(GET)
            assert serving.stop() == 0
            # Had the server waited for this request, it would have answered 408.
            with pytest.raises(ConnectionError):
                response_on(held[256])
