"""A client of the Redfish service of `nimsim serve`."""

import contextlib
import http.client
import json
import socket
import ssl

from serving import PATIENCE_S

CHASSIS = "/redfish/v1/Chassis"
SESSIONS = "/redfish/v1/SessionService/Sessions"


def adapter(node):
    return f"{CHASSIS}/{node}/NetworkAdapters/0"


class Client:
    def __init__(self, serving, certificate=None, token=None):
        self.serving, self.token = serving, token
        self.address = ("127.0.0.1", int(serving.redfish.rpartition(":")[2]))
        self.tls = certificate and ssl.create_default_context(cafile=certificate)

    def tcp(self):
        return socket.create_connection(self.address, PATIENCE_S)

    def connect(self):
        plain = self.tcp()
        return self.tls.wrap_socket(plain, server_hostname="127.0.0.1") if self.tls else plain

    def ask(self, path, method="GET", headers=None, body=None):
        with contextlib.closing(http.client.HTTPConnection(*self.address)) as connection:
            connection.sock = self.connect()
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            response.body = response.read()
            return response

    def get(self, path):
        response = self.ask(path, headers={"X-Auth-Token": self.token} if self.token else None)
        assert response.status == 200, (path, response.body)
        return json.loads(response.body)

    def log_in(self, password, path=SESSIONS):
        return self.ask(path, "POST", body=json.dumps({"UserName": "me", "Password": password}))

    def send(self, data):
        with self.connect() as connection:
            connection.sendall(data)
            return response_on(connection)


def response_on(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    response.body = response.read()
    return response


def error_of(response):
    error = json.loads(response.body)["error"]
    assert error["message"] and error["@Message.ExtendedInfo"][0]["MessageId"] == error["code"]
    return response.status, error["code"].removeprefix("Base.1.16.")
