"""Certificates, made with the openssl program."""

import subprocess


def _create(folder, name, subject, *options):
    certificate, key = folder / f"{name}.crt", folder / f"{name}.key"
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    command += ["-days", "2", "-subj", subject, "-out", certificate, "-keyout", key, *options]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key


def make_authority(folder, name="ca"):
    """Returns the paths of the certificate and its key."""
    return _create(folder, name, f"/CN={name}")


def issue(authority, folder, name, subject, alternative_names=None):
    """Returns the paths of the certificate and its key."""
    options = ["-CA", authority[0], "-CAkey", authority[1], "-addext", "basicConstraints=CA:FALSE"]
    if alternative_names:
        options += ["-addext", f"subjectAltName={alternative_names}"]
    return _create(folder, name, subject, *options)
