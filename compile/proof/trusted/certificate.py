"""Moved to `compile.proof.certificate`."""

from neuromata.compile.proof.certificate import Certificate, Check, check_certificate

__all__ = ["Certificate", "Check", "check_certificate"]
