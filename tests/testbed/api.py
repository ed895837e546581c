"""The Kubernetes API over kept-alive connections, which cost far less CPU than running kubectl."""

import http.client
import json
import select
import ssl
import threading
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

import yaml

Json = dict[str, Any]

# Kinds outside the core group. For any other, give "GROUP/VERSION/Kind".
GROUPS = {
    "TrainingJob": "tender.dev/v1alpha1",
    "DaemonSet": "apps/v1",
    "Deployment": "apps/v1",
    "Job": "batch/v1",
    "Lease": "coordination.k8s.io/v1",
}


class ApiError(Exception):
    def __init__(self, request: str, status: int, body: str) -> None:
        super().__init__(f"{request}: {status} {body}")
        self.status = status


def path_of(kind: str, namespace: str | None = None, name: str | None = None) -> str:
    group, _, kind = kind.rpartition("/")
    group = group or GROUPS.get(kind, "v1")
    plural = kind.lower()
    plural = plural[:-1] + "ies" if plural.endswith("y") else plural + ("es" if plural.endswith("s") else "s")
    parts = ["api" if group == "v1" else "apis", group, namespace and f"namespaces/{namespace}", plural, name]
    return "/" + "/".join(filter(None, parts))


class Api:
    """Any thread may call it. A `name` may end in a subresource, as in "node1/status"."""

    def __init__(self, cluster_dir: Path) -> None:
        config = yaml.safe_load((cluster_dir / "kubeconfig").read_text())
        self._address = urlsplit(config["clusters"][0]["cluster"]["server"]).netloc
        self._tls = ssl.create_default_context(cafile=cluster_dir / "pki/ca.crt")
        self._tls.load_cert_chain(cluster_dir / "pki/admin.crt", cluster_dir / "pki/admin.key")
        self._local = threading.local()

    def _connection(self) -> http.client.HTTPSConnection:
        if not hasattr(self._local, "connection"):
            self._local.connection = http.client.HTTPSConnection(self._address, timeout=90, context=self._tls)
        connection = self._local.connection
        # An idle connection is readable only once the server has closed it.
        if connection.sock and select.select([connection.sock], [], [], 0)[0]:
            connection.close()
        return connection

    def request(self, method: str, path: str, body: Json | None = None, **query: object) -> str:
        """Returns the reply's text, or raises ApiError."""
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        connection = self._connection()
        try:
            data = None if body is None else json.dumps(body).encode()
            connection.request(method, f"{path}?{urlencode(query)}", data, {"Content-Type": content_type})
            reply = connection.getresponse()
            text = reply.read().decode(errors="replace")
        except BaseException:
            connection.close()
            raise
        if reply.status >= 300:
            raise ApiError(f"{method} {path}", reply.status, text)
        return text

    def _unless_missing(self, method: str, path: str, **query: object) -> Json | None:
        try:
            return json.loads(self.request(method, path, **query))
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def get(self, kind: str, name: str, namespace: str | None = None) -> Json | None:
        """None if there is no such object."""
        return self._unless_missing("GET", path_of(kind, namespace, name))

    def list(self, kind: str, namespace: str | None = None, labels: str = "") -> list[Json]:
        return json.loads(self.request("GET", path_of(kind, namespace), labelSelector=labels))["items"]

    def create(self, manifest: Json, namespace: str | None = None, **query: object) -> Json:
        """Refuses unknown fields, as kubectl does."""
        path = path_of(f"{manifest['apiVersion']}/{manifest['kind']}", namespace)
        return json.loads(self.request("POST", path, manifest, fieldValidation="Strict", **query))

    def patch(self, kind: str, name: str, changes: Json, namespace: str | None = None) -> Json:
        """A JSON merge patch: None removes a key, and a list replaces the old one."""
        path = path_of(kind, namespace, name)
        return json.loads(self.request("PATCH", path, changes, fieldValidation="Strict"))

    def delete(self, kind: str, name: str | None, namespace: str | None = None, **query: object) -> None:
        """Deletes one object if it exists, or with no name all of the kind. Does not wait."""
        self._unless_missing("DELETE", path_of(kind, namespace, name), **query)
