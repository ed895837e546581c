"""Runs kube_driver.cc."""

import json

from control_plane.program import BUILD, Program
from control_plane.waiting import wait_for

DRIVER = BUILD / "tests" / "kube-driver"
WHO_AM_I = "/apis/authentication.k8s.io/v1/selfsubjectreviews"


class Sender(Program):
    def __init__(self, kubeconfig, context="", env=None, wrapper=()):
        super().__init__(*wrapper, DRIVER, kubeconfig, context, "send", env=env)

    def begin(self, method, path, body=None, seconds=30):
        request = {"method": method, "path": path, "body": "" if body is None else json.dumps(body)}
        print(
            json.dumps(request | {"milliseconds": int(seconds * 1000)}), file=self.process.stdin, flush=True
        )

    def send(self, method, path, body=None, seconds=30):
        self.begin(method, path, body, seconds)
        wait_for(lambda: self.lines, lambda: f"a response; the log is {self.log}")
        return json.loads(self.lines.pop())

    def user(self):
        """Who the server takes it for."""
        response = self.send("POST", WHO_AM_I, {})
        assert response["status"] == 201, response
        return json.loads(response["body"])["status"]["userInfo"]


class Watcher(Program):
    def __init__(self, kubeconfig, path, selector=""):
        super().__init__(DRIVER, kubeconfig, "", "watch", path, selector)

    def objects(self):
        """What a cache built from the handlers' calls would hold, by name."""
        held = {}
        for line in self.lines.copy():
            match line.split(" ", 2):
                case ["change", key, text]:
                    held[key.split("/")[-1]] = text
                case ["delete", key]:
                    held.pop(key.split("/")[-1], None)
        return held

    def wait_for_names(self, names):
        wait_for(lambda: set(self.objects()) == set(names), lambda: f"{names}, not {set(self.objects())}")


class Contender(Program):
    def __init__(self, kubeconfig, namespace, identity, lease_seconds=60):
        super().__init__(DRIVER, kubeconfig, "", "lead", namespace, identity, lease_seconds)

    def ask_to_write(self):
        print(file=self.process.stdin, flush=True)

    def await_token(self):
        """From now on it leads until its stop token is set."""
        self.process.stdin.close()

    def wait_for_standby(self):
        wait_for(lambda: self.logged("standing by"), "it to stand by")
