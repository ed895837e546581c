"""SeaweedFS as an S3 server, and rclone as the tests' own client of it. Only static keys are ever used."""

import json
from collections.abc import Sequence
from pathlib import Path

KEYS = {"AWS_ACCESS_KEY_ID": "tender-test", "AWS_SECRET_ACCESS_KEY": "a-secret-for-tests"}
PORT_COUNT = 8


def write_identities(file: Path) -> None:
    """KEYS may do anything, and anybody may read the bucket "public"."""
    credentials = {"accessKey": KEYS["AWS_ACCESS_KEY_ID"], "secretKey": KEYS["AWS_SECRET_ACCESS_KEY"]}
    owner = {"name": "owner", "credentials": [credentials], "actions": ["Admin", "Read", "Write", "List"]}
    anybody = {"name": "anonymous", "actions": ["Read:public", "List:public"]}
    file.write_text(json.dumps({"identities": [owner, anybody]}))


def server_arguments(folder: Path, identities: Path, ports: Sequence[int], address: str) -> list[str]:
    """For `weed`. S3 is served on `address` at the first of PORT_COUNT ports, and all else on loopback.

    For its first 15 s or so, the server holds back every upload but the first.
    """
    flags: dict[str, object] = {
        "dir": folder,
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "master.peers": "none",  # Or it holds an election for ten seconds.
        "master.telemetry": "false",
        "master.volumeSizeLimitMB": 1024,
        "volume.max": 100,
        "filer.localSocket": folder / "filer.sock",
        "s3.localSocket": folder / "s3.sock",
        "s3.config": identities,
        "s3.ip.bind": address,
        "s3.port.iceberg": 0,
    }
    names = [f"{part}.port{kind}" for part in ("s3", "filer", "volume", "master") for kind in ("", ".grpc")]
    flags |= dict(zip(names, ports, strict=True))
    return ["server", "-s3", *(f"-{name}={value}" for name, value in flags.items())]


def client_environment(endpoint: str) -> dict[str, str]:
    """Makes `:s3:BUCKET/PREFIX` mean that server to rclone, with names passed through as they are."""
    return {
        "AWS_EC2_METADATA_DISABLED": "true",
        "RCLONE_CONFIG": "/dev/null",
        "RCLONE_LOCAL_ENCODING": "Slash,Del,Ctl,Dot",
        "RCLONE_S3_ENCODING": "Slash,Del,Ctl,Dot",
        "RCLONE_S3_ENV_AUTH": "false",
        "RCLONE_S3_PROVIDER": "SeaweedFS",
        "RCLONE_S3_ENDPOINT": endpoint,
        "RCLONE_S3_ACCESS_KEY_ID": KEYS["AWS_ACCESS_KEY_ID"],
        "RCLONE_S3_SECRET_ACCESS_KEY": KEYS["AWS_SECRET_ACCESS_KEY"],
    }
