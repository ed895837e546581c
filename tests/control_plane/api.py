"""A small client of the Kubernetes API."""

import http.client
import json
import select
import ssl
import uuid


class ApiError(Exception):
    def __init__(self, status, message):
        super().__init__(f"{status}: {message}")
        self.status = status


class Api:
    """Keeps one connection alive, so each thread needs its own. Raises ApiError for any refusal."""

    def __init__(self, port, ca_file, token):
        context = ssl.create_default_context(cafile=ca_file)
        self._connection = http.client.HTTPSConnection("127.0.0.1", port, context=context, timeout=90)
        self._token = token

    def close(self):
        self._connection.close()

    def send(self, method, path, body=None, content_type="application/json"):
        """Takes and returns bytes."""
        # An idle connection is readable only when the server has closed it.
        if self._connection.sock and select.select([self._connection.sock], [], [], 0)[0]:
            self.close()
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": content_type}
        try:
            self._connection.request(method, path, body, headers)
            reply = self._connection.getresponse()
            content = reply.read()
        except (OSError, http.client.HTTPException):
            self.close()
            raise
        if reply.status >= 300:
            raise ApiError(reply.status, f"{method} {path}: {content.decode()}")
        return content

    def get(self, path):
        return json.loads(self.send("GET", path))

    def find(self, path):
        """The object, or None if there is none."""
        try:
            return self.get(path)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def items(self, path):
        return self.get(path)["items"]

    def create(self, path, body):
        return json.loads(self.send("POST", path, json.dumps(body).encode()))

    def patch(self, path, body):
        return json.loads(self.send("PATCH", path, json.dumps(body).encode(), "application/merge-patch+json"))

    def delete(self, path):
        self.send("DELETE", path)

    def new_namespace(self):
        name = f"test-{uuid.uuid4().hex[:10]}"
        self.create("/api/v1/namespaces", {"metadata": {"name": name}})
        # Pods are refused without it, and no controller runs to make it.
        self.create(f"/api/v1/namespaces/{name}/serviceaccounts", {"metadata": {"name": "default"}})
        return name

    def token_for(self, namespace, account):
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
        return self.create(path, {"spec": {}})["status"]["token"]
