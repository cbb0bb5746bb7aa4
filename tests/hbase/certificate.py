"""A self-signed certificate for 127.0.0.1, from the `openssl` command."""

import subprocess

PASSWORD = "loopback"  # of the key store


def make(folder):
    """Writes certificate.pem, key.pem and, for Java, store.p12. Returns the first one's path."""
    folder.mkdir(parents=True, exist_ok=True)
    for command in (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30 -subj /CN=loopback "
        "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out certificate.pem",
        "pkcs12 -export -in certificate.pem -inkey key.pem -out store.p12 "
        f"-passout pass:{PASSWORD}",
    ):
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)
    return folder / "certificate.pem"
