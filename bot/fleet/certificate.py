"""The hub's certificate. Nobody signs it: a machine pins it, by the invitation's fingerprint."""

import hashlib
import ssl
from datetime import UTC, datetime

from store import marks
from store.database import Store

HOSTNAME = "runvigil-hub"
"""In place of the hub's address, which may change and may be one of several."""


async def of_the_hub(store: Store) -> tuple[str, str]:
    """The certificate and its key as PEM. Both are in the store, so a backup keeps the fleet."""
    if not (pair := await marks.get(store.read, "fleet", "certificate")):
        made = _make()
        async with store.write() as tx:
            if not (pair := await marks.get(tx, "fleet", "certificate")):
                await marks.put(tx, "fleet", "certificate", pair := made)
    return pair[0], pair[1]


def fingerprint(certificate: str) -> str:
    return hashlib.sha256(ssl.PEM_cert_to_DER_cert(certificate)).hexdigest()


def trusting(certificate: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cadata=certificate)
    return context


def _make() -> list[str]:
    """Make a certificate that is valid for all time, so that a wrong clock cannot reject it."""
    from cryptography import x509  # Late: it is needed once in a hub's life.
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, HOSTNAME)])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(datetime(1970, 1, 1, tzinfo=UTC))
        .not_valid_after(datetime(9999, 12, 31, tzinfo=UTC))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(HOSTNAME)]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    return [certificate.public_bytes(pem).decode(), private.decode()]
