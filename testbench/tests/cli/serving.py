"""Runs `nimsim serve` beside a test."""

import json
import queue
import re
import subprocess
import threading

PATIENCE_S = 120


def tls_flags(folder):
    """Returns the flags for TLS and a token on 127.0.0.1, the certificate and the token."""
    certificate, key, token = folder / "cert.pem", folder / "key.pem", "a-token-for-one-test"
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1",
         "-nodes", "-days", "2", "-subj", "/CN=nimsim", "-addext", "subjectAltName=IP:127.0.0.1",
         "-keyout", key, "-out", certificate], check=True, capture_output=True)
    (folder / "token").write_text(token + "\n")
    flags = ["--tls-cert", certificate, "--tls-key", key, "--token-file", folder / "token"]
    return [str(each) for each in flags], certificate, token


def counters_in(report):
    """Of each node. The boot is served as a status, and what is worked out at the end is not."""
    others = ("power", "area", "cores_used", "boot")
    return {name: {key: tree for key, tree in node.items() if key not in others}
            for name, node in report["nodes"].items()}


class Serving:
    """`redfish`, `gnmi` and `spdm` are where it listens, as "ADDRESS:PORT"."""

    def __init__(self, program, scenario, folder, *flags):
        (folder / "served.toml").write_text(scenario)
        self.report_file = folder / "served.json"
        with open(self.report_file, "w") as report:
            self.process = subprocess.Popen(
                [program, "serve", "served.toml", "--json", *map(str, flags)], cwd=folder,
                stdout=report, stderr=subprocess.PIPE, text=True)
        self.said = ""
        self.lines = queue.Queue()
        threading.Thread(target=self._listen, daemon=True).start()
        try:
            self.redfish, self.gnmi, self.spdm = (
                self.wait_for(pattern) if flag in flags else None
                for flag, pattern in (("--redfish", r"Redfish: \w+://(\S+?)/"),
                                      ("--gnmi", r"gNMI: (\S+)"), ("--spdm", r"SPDM.*: (\S+)")))
        except BaseException:
            self.process.kill()
            self.process.wait()
            raise

    def _listen(self):
        for line in self.process.stderr:
            self.lines.put(line)
        self.lines.put(None)

    def wait_for(self, pattern):
        while not (found := re.search(pattern, self.said)):
            line = self.lines.get(timeout=PATIENCE_S)
            assert line is not None, self.said
            self.said += line
        return found[found.lastindex or 0]

    def report(self):
        """Waits for the end of the run. The servers stay up."""
        self.wait_for("The run has ended")
        return json.loads(self.report_file.read_text())

    def stop(self):
        """Returns the exit code."""
        self.process.terminate()
        try:
            return self.process.wait(PATIENCE_S)
        finally:
            self.process.kill()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
