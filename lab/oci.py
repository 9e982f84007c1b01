"""Writing an image as an OCI layout."""

import hashlib
import io
import json
import struct
import tarfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lab import cache
from lab.layout import ARCHITECTURE

MEDIA_TYPE = "application/vnd.oci.image"
PATH = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
PASSWD = b"root:x:0:0::/root:/bin/sh\nnonroot:x:65532:65532::/:/bin/false\nnobody:x:65534:65534::/:/bin/false\n"
BIND_LOW_PORTS = struct.pack("<5I", 0x02000001, 1 << 10, 0, 0, 0).decode()  # cap_net_bind_service=ep


@dataclass(frozen=True)
class Image:
    names: tuple[str, ...]  # repository:tag, without a registry's host
    files: dict[str, Path]
    config: dict[str, Any]
    links: dict[str, str] = field(default_factory=dict)
    # Files by their content.
    texts: dict[str, str] = field(default_factory=dict)
    binds_low_ports: bool = False
    setuid: bool = False
    # Whose layers lie under this one's own.
    base: "Image | None" = None

    def directory(self) -> Path:
        return cache.entry(f"image-{self.names[0].rpartition('/')[2].replace(':', '-')}", self, self._write)

    def pushable(self, scratch: Path) -> Path:
        return self.directory()

    def share_layers(self, layout: Path) -> list[dict[str, Any]]:
        """Put this image's layers into another layout, and return their descriptors."""
        own = self.directory()
        (manifest,) = json.loads((own / "index.json").read_bytes())["manifests"]
        layers = list(json.loads(_blob_path(own, manifest).read_bytes())["layers"])
        for layer in layers:
            _blob_path(layout, layer).hardlink_to(_blob_path(own, layer))
        return layers

    def _write(self, layout: Path) -> None:
        (layout / "blobs/sha256").mkdir(parents=True)

        def blob(kind: str, content: bytes) -> dict[str, Any]:
            digest = hashlib.sha256(content).hexdigest()
            (layout / "blobs/sha256" / digest).write_bytes(content)
            return {"mediaType": f"{MEDIA_TYPE}.{kind}", "digest": f"sha256:{digest}", "size": len(content)}

        layers = self.base.share_layers(layout) if self.base else []
        layers.append(blob("layer.v1.tar", self._layer()))  # not compressed: hosts have less processor than network
        config = {
            "os": "linux",
            "architecture": ARCHITECTURE,
            "config": {"Env": [PATH], **self.config},
            "rootfs": {"type": "layers", "diff_ids": [layer["digest"] for layer in layers]},
        }
        manifest = {
            "schemaVersion": 2,
            "mediaType": f"{MEDIA_TYPE}.manifest.v1+json",
            "config": blob("config.v1+json", json.dumps(config).encode()),
            "layers": layers,
        }
        index = {"schemaVersion": 2, "manifests": [blob("manifest.v1+json", json.dumps(manifest).encode())]}
        (layout / "index.json").write_text(json.dumps(index))
        (layout / "oci-layout").write_text(json.dumps({"imageLayoutVersion": "1.0.0"}))

    def _layer(self) -> bytes:
        stream = io.BytesIO()
        with tarfile.open(fileobj=stream, mode="w") as archive:

            def add(name: str, content: bytes = b"", mode: int = 0o755, **attributes: Any) -> None:
                member = tarfile.TarInfo(name)
                for key, value in {"mode": mode, "size": len(content), **attributes}.items():
                    setattr(member, key, value)
                archive.addfile(member, io.BytesIO(content))

            paths = (*self.files, *self.links, *self.texts)
            parents = {str(parent) for name in paths for parent in Path(name).parents[:-1]}
            for name in sorted({"etc", "root", "run", *parents}):
                add(name, type=tarfile.DIRTYPE)
            add("tmp", mode=0o1777, type=tarfile.DIRTYPE)
            add("etc/passwd", PASSWD, mode=0o644)
            headers = {"SCHILY.xattr.security.capability": BIND_LOW_PORTS} if self.binds_low_ports else {}
            for name, source in self.files.items():
                add(name, source.read_bytes(), 0o4755 if self.setuid else 0o755, pax_headers=headers)
            for name, text in self.texts.items():
                add(name, text.encode())
            for name, target in self.links.items():
                add(name, type=tarfile.SYMTYPE, linkname=target)
        return stream.getvalue()


def _blob_path(layout: Path, descriptor: dict[str, Any]) -> Path:
    return layout / "blobs" / str(descriptor["digest"]).replace(":", "/")
