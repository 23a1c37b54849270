"""The check on a host that someone typed. A wrong form would otherwise look like a host that is down."""

import re


def bare_host(host: str) -> str:
    """Returns a host name or address as it is, and raises ValueError for anything else."""
    if set(host) & set("/@ ") or host.count(":") == 1 or not all(host.removesuffix(".").split(".")):
        raise ValueError("give a bare host name or address, with no scheme such as mqtt:// and no port")
    try:
        is_a_name = re.fullmatch(rb"[\w.:%-]{1,253}", host.encode("idna"))
    except UnicodeError:
        is_a_name = None
    if not is_a_name:
        raise ValueError("is no host name or address; check its spelling")
    return host
