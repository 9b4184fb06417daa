"""This module gives TLS to those who hold one token. Each derives the same certificate authority from it."""

import ssl
import tempfile
from datetime import UTC, datetime

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from teammates.net.keys import machine_id

HOSTNAME = "teammates"  # The one name in every certificate: any member could sign any name, so names prove nothing.


class Authority:
    def __init__(self, seed: bytes) -> None:
        self._key = Ed25519PrivateKey.from_private_bytes(seed)

    def issue(self, key: Ed25519PrivateKey) -> bytes:
        """A certificate for `key`, then the key itself, as PEM."""
        return self._certificate(key) + key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())

    def context(self, *, server: bool = False, key: Ed25519PrivateKey | None = None) -> ssl.SSLContext:
        """A context that trusts this authority alone, and proves `key` if one is given."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)
        context.minimum_version = ssl.TLSVersion.TLSv1_3
        context.verify_mode = ssl.CERT_REQUIRED
        context.load_verify_locations(cadata=self._certificate(self._key).decode())
        if key:
            with tempfile.NamedTemporaryFile() as file:  # ssl reads keys only from files; this one has mode 0600
                file.write(self.issue(key))
                file.flush()
                context.load_cert_chain(file.name)
        return context

    def _certificate(self, key: Ed25519PrivateKey) -> bytes:
        is_authority = key is self._key
        issuer = x509.Name.from_rfc4514_string("CN=teammates authority")
        certificate = (
            x509.CertificateBuilder()
            .issuer_name(issuer)
            .subject_name(issuer if is_authority else x509.Name.from_rfc4514_string(f"CN={HOSTNAME}"))
            .public_key(key.public_key())
            .serial_number(1 if is_authority else x509.random_serial_number())
            .not_valid_before(datetime(1970, 1, 1, tzinfo=UTC))  # Valid by any machine's clock.
            .not_valid_after(datetime(9999, 12, 31, tzinfo=UTC))
            .add_extension(x509.BasicConstraints(ca=is_authority, path_length=None), critical=True)
            .add_extension(x509.SubjectAlternativeName([x509.DNSName(HOSTNAME)]), critical=False)
            .sign(self._key, None)
        )
        return certificate.public_bytes(Encoding.PEM)


def proven_machine(connection: ssl.SSLObject) -> str:
    """The id of the machine whose key the other end has proved."""
    key = x509.load_der_x509_certificate(connection.getpeercert(binary_form=True) or b"").public_key()
    if not isinstance(key, Ed25519PublicKey):
        raise ssl.SSLError("the certificate holds no machine key")
    return machine_id(key.public_bytes_raw())
