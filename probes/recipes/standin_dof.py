"""Writes DOF as dtrace -G does, to stdout. Usage: standin_dof.py PROVIDER.d <SITES

Each line of the input names the probe of one site, with hyphens. Sites have no addresses here.
"""

import re
import struct
import sys
from collections import Counter
from pathlib import Path

HEADER_BYTES, SECTION_HEADER_BYTES, PROBE_BYTES = 64, 32, 48
STRINGS, PROVIDER, PROBES = 8, 15, 16  # types of section


def encode(definition: str, n_sites: Counter[str]) -> bytes:
    text = re.findall(r"^provider (\w+)", definition, flags=re.MULTILINE)[0] + "\0"
    probes = b""
    for declared, arguments in re.findall(r"\bprobe (\w+)\((.*)\);", definition):
        name = declared.replace("__", "-")
        if not n_sites[name]:
            continue
        types = re.findall(r"(?:const )?(\w+(?: \*)?) ?\b\w+(?:, |$)", arguments)
        name_at, types_at = len(text), len(text) + len(name) + 1
        probes += struct.pack("<12xII12xBxH12x", name_at, types_at, len(types), n_sites[name])
        text += "".join(word + "\0" for word in [name, *types])
    sections = [
        (PROBES, PROBE_BYTES, probes),
        (PROVIDER, 0, struct.pack("<II36x", 2, 0)),  # its name is the first string
        (STRINGS, 0, text.encode()),
    ]
    sizes = (HEADER_BYTES, SECTION_HEADER_BYTES, len(sections), HEADER_BYTES)
    table = struct.pack("<20sIIIQ24x", b"\x7fDOF\x02\x01\x01", *sizes)
    offset = HEADER_BYTES + len(sections) * SECTION_HEADER_BYTES
    for kind, entry_size, data in sections:
        table += struct.pack("<I8xIQQ", kind, entry_size, offset, len(data))
        offset += len(data)
    return table + b"".join(data for _, _, data in sections)


if __name__ == "__main__":
    sites = Counter(sys.stdin.read().split())
    sys.stdout.buffer.write(encode(Path(sys.argv[1]).read_text(), sites))
