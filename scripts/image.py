"""Packs envelope-tool as an OCI image in a tar file. Usage: image.py PROGRAM ARCH VERSION FILE"""

import gzip
import hashlib
import io
import json
import sys
import tarfile
from pathlib import Path

import certifi

USER = 65532
STATE = "/var/lib/labelseal"


def tar(entries: dict[str, bytes | None]) -> bytes:
    """None is a folder that the user owns. No time is recorded, so one program gives one image."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in entries.items():
            entry = tarfile.TarInfo(name.lstrip("/"))
            entry.size, entry.mode = len(content or b""), 0o755 if "/bin/" in name else 0o644
            if content is None:
                entry.type, entry.mode, entry.uid, entry.gid = tarfile.DIRTYPE, 0o700, USER, USER
            archive.addfile(entry, io.BytesIO(content or b""))
    return packed.getvalue()


def main(program: str, arch: str, version: str, out: str) -> None:
    files: dict[str, bytes | None] = {}

    def text(value: object) -> bytes:
        return json.dumps(value).encode()

    def blob(kind: str, content: bytes) -> dict[str, object]:
        digest = hashlib.sha256(content).hexdigest()
        files[f"blobs/sha256/{digest}"] = content
        return {"mediaType": f"application/vnd.oci.image.{kind}", "digest": f"sha256:{digest}", "size": len(content)}

    root = tar(
        {
            "/usr/bin/envelope-tool": Path(program).read_bytes(),
            "/etc/ssl/certs/ca-certificates.crt": Path(certifi.where()).read_bytes(),
            "/etc/passwd": f"labelseal:x:{USER}:{USER}::{STATE}:\n".encode(),
            "/tmp": None,
            STATE: None,
        }
    )
    platform = {"os": "linux", "architecture": arch}
    settings = {
        "User": f"{USER}:{USER}",
        "Entrypoint": ["/usr/bin/envelope-tool"],
        "Env": ["PATH=/usr/bin", f"LABELSEAL_STATE={STATE}"],
        "Volumes": {STATE: {}},
    }
    rootfs = {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(root).hexdigest()}"]}
    config = blob("config.v1+json", text({**platform, "config": settings, "rootfs": rootfs}))
    layer = blob("layer.v1.tar+gzip", gzip.compress(root, 6, mtime=0))
    config_path, layer_path = files
    manifest = blob("manifest.v1+json", text({"schemaVersion": 2, "config": config, "layers": [layer]}))
    tag = version.replace("+", "_")
    name = f"localhost/labelseal:{tag}"
    names = {"org.opencontainers.image.ref.name": tag, "io.containerd.image.name": name}
    files["index.json"] = text(
        {"schemaVersion": 2, "manifests": [{**manifest, "platform": platform, "annotations": names}]}
    )
    files["oci-layout"] = text({"imageLayoutVersion": "1.0.0"})
    # Without containerd, "docker load" reads only this.
    files["manifest.json"] = text([{"Config": config_path, "RepoTags": [name], "Layers": [layer_path]}])
    Path(out).write_bytes(tar(files))


if __name__ == "__main__":
    main(*sys.argv[1:])
