"""A real etcd and kube-apiserver on loopback, for tests and benchmarks that need no nodes.

Nothing else runs: no pod is scheduled, no garbage is collected, and a deleted namespace stays Terminating.
"""
