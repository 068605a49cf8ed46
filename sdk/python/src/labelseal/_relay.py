"""A signer in front of a signer, as in docs/format.md."""

from ._claims import Claims
from ._label import Label
from ._parse import MAX_ENVELOPE_BYTES, Refusal, parse
from ._seal import Part


def unwrap(data: bytes, nonce: bytes, label: Label) -> tuple[list[Part], Claims] | None:
    """Returns the parts of an upstream's envelope, raised by `label`, or None if it is not one for this nonce.

    The seal is not verified, since it can only raise the label.
    """
    envelope = parse(data, MAX_ENVELOPE_BYTES)
    if isinstance(envelope, Refusal) or envelope.claims.nonce != nonce or len(envelope.parts) != len(envelope.contents):
        return None
    label = label.join(envelope.delegated_floor)
    signed = zip(envelope.contents, envelope.parts, strict=True)
    return [Part(content, label.join(own), content_type) for content, (own, content_type, _) in signed], envelope.claims
