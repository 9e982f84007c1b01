"""Write the settings reference, the verdicts on Kubespray's names and the roles' argument specs."""

import json
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

CHECKOUT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(CHECKOUT / "collections"))

from ansible_collections.keelson.k8s.plugins.plugin_utils.addons import registry  # noqa: E402
from ansible_collections.keelson.k8s.plugins.plugin_utils.cluster import hosts  # noqa: E402
from ansible_collections.keelson.k8s.plugins.plugin_utils.settings import core, parser  # noqa: E402
from ansible_collections.keelson.k8s.plugins.plugin_utils.settings.declaration import (  # noqa: E402
    Declaration,
    declarations,
)
from ansible_collections.keelson.k8s.plugins.plugin_utils.settings.kubespray import facts, reading  # noqa: E402
from ansible_collections.keelson.k8s.plugins.plugin_utils.settings.kubespray.verdicts import (  # noqa: E402
    HONOURED,
    IGNORED,
    REFUSED,
    Name,
)

NOTICE = "Generated from the declarations by `make docs`."
KUBESPRAY = CHECKOUT / "docs/kubespray.md"
REST = """\
The other {count:,} names are ignored. Most belong to a feature that is not here, or steer Kubespray's own run.
[The table of facts](../{table}) has every name with its defaults and its feature's switch.
"""
INTRODUCTION = f"""\
# Settings

<!-- {NOTICE} -->

Settings are Ansible variables, and none is required. Give them in the inventory, with `-e`, or as a play's or a role's
variables. A bad value stops the run before anything changes. A name that nearly matches a setting gets a warning.

| Note | Meaning |
|---|---|
| per host | Hosts may differ. Any other setting holds for the whole cluster, and the hosts that set it must agree. |
| layers | It also takes [`NAME__SUFFIX`](#layers). |
| cannot change | It keeps the value that the cluster was born with. Another is refused. |
| secret | Errors do not show its value. |

A host in a cluster also keeps its `ip`, `ip6`, `kube_override_hostname`, `etcd_member_name`, `etcd_advertise_address`
and `etcd_data_dir`. [More of Kubespray's names](kubespray.md#verdicts) are read besides these.

## How values are read

An empty value or `null` means unset, so the default holds. Text is enough for every type, as INI files and
`-e name=value` deliver it.

| Type | Forms |
|---|---|
| boolean | `true`, `yes`, `on`, `y`, `1` and their opposites, in any case |
| version | `1.34.3` or `v1.34.3`; always three parts |
| duration | `90` (seconds), `90s`, `5m`, `1h30m`, `30d`, `10y` |
| list | a list, `a, b`, or JSON or YAML in brackets |
| mapping | a mapping, or JSON or YAML in braces |
| list of Name=true | `[A=true, B=false]` or `{{A: true, B: false}}` |
| path on the controller | absolute, or relative to where `ansible-playbook` was started |
| file on the controller, `src` | the same; else beside the playbook or inventory, or in their `files` or `templates` |

### Flags

A flag replaces the collection's flag of that name. A list repeats the flag, and an empty list takes it away.

```yaml
kube_apiserver_extra_args:
  request-timeout: 2m
  tls-sni-cert-key:
    - /etc/kubernetes/extra/a.crt,/etc/kubernetes/extra/a.key
    - /etc/kubernetes/extra/b.crt,/etc/kubernetes/extra/b.key
```

### Layers

Ansible replaces a group's mapping with a host's. To add to one instead, append two underscores and any suffix to the
name. Layers go over the plain name in the alphabetical order of their suffixes. Mappings merge at every depth, and any
other value replaces. In the kubelet's and containerd's configuration, `null` takes a key out.

```yaml
# group_vars/all.yml
kubelet_config_extra_args: {{systemReserved: {{cpu: 500m, memory: 1Gi}}}}
# group_vars/large.yml
kubelet_config_extra_args__large: {{systemReserved: {{memory: 4Gi}}}}
```
"""


class IndentingDumper(yaml.SafeDumper):
    """Indents lists, as ansible-lint wants."""

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


def outputs() -> dict[Path, str]:
    addons = dict(sorted(registry.setting_groups().items()))
    sections = {
        **{"The cluster" if role == "preflight" else f"Role `{role}`": group for role, group in core.BY_ROLE.items()},
        **{f"Add-on `{name}`": group for name, group in addons.items()},
    }
    roles = {
        **{role: declarations(group) for role, group in core.BY_ROLE.items()},
        "addons": declarations(*addons.values()),
    }
    return {
        CHECKOUT / "docs/settings.md": INTRODUCTION + "".join(_section(*each) for each in sections.items()),
        KUBESPRAY: KUBESPRAY.read_text(encoding="utf-8").partition(NOTICE)[0] + f"{NOTICE} -->\n\n" + _verdicts(),
        **{CHECKOUT / f"roles/{role}/meta/argument_specs.yml": _spec(role, own) for role, own in roles.items()},
    }


def _section(title: str, group: type[Any]) -> str:
    rows = [("Setting", "Type", "Default", "Description", "Notes"), ("---",) * 5]
    rows += [
        (f"`{name}`", declared.kind.name, _default(declared), declared.description, _notes(declared))
        for name, declared in declarations(group).items()
    ]
    return f"\n## {title}\n\n" + _table(rows)


def _verdicts() -> str:
    rest = facts.names() - reading.listed().keys() - parser.plain_spellings(hosts.all_declarations()).keys()
    topics = "".join(f"### {title}\n\n{_topic(topic.NAMES)}\n" for title, topic in reading.TOPICS.items())
    return f"{topics}### The rest\n\n" + REST.format(
        count=len(rest), table=facts.TABLE.relative_to(facts.TABLE.parents[4])
    )


def _topic(names: dict[str, Name]) -> str:
    """One row for the names that share a verdict and its words, or that go into one setting."""
    notes = {
        name: re.sub(r"^Becomes `[^`]+` in (?=`\w+`( and `\w+`)*\.$)", "Into ", each.words)
        for name, each in names.items()
    }
    rows: dict[tuple[str, str], list[str]] = {}
    for name in names:
        main = re.fullmatch(r"Goes with `(\w+)`\.", notes[name])
        leader = main[1] if main and main[1] in names else name
        rows.setdefault((names[leader].verdict, notes[leader]), []).append(f"`{name}`")
    ordered = sorted(rows, key=lambda row: (HONOURED, REFUSED, IGNORED).index(row[0]))
    return _table([("Names", "Verdict", "Notes"), ("---",) * 3, *((", ".join(rows[row]), *row) for row in ordered)])


def _table(rows: Sequence[Sequence[str]]) -> str:
    return "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |\n" for row in rows)


def _default(declared: Declaration) -> str:
    default = declared.default
    return "unset" if default is None else f"`{default if isinstance(default, str) else json.dumps(default)}`"


def _notes(declared: Declaration) -> str:
    notes = {
        "per host": declared.per_host,
        "layers": parser.takes_layers(declared),
        f"cannot change: {declared.fixed}": bool(declared.fixed),
        "secret": declared.secret,
        **{f"alias `{alias}`": True for alias in declared.aliases},
    }
    return ", ".join(note for note, holds in notes.items() if holds)


def _spec(role: str, own: dict[str, Declaration]) -> str:
    """Not under `main`: Ansible would then refuse role parameters that are layers or belong to another role."""
    options = {
        name: {
            "type": "raw",
            "description": [
                declared.description,
                f"Type: {declared.kind.name}. Default: {_default(declared)}. {_notes(declared).capitalize()}".strip(),
            ],
            **({"no_log": True} if declared.secret else {}),
        }
        for name, declared in own.items()
    }
    entry = {
        "short_description": f"The settings of the role {role}",
        "description": "For reference. Include the role without tasks_from; it validates all settings itself.",
        "options": options,
    }
    body = yaml.dump({"argument_specs": {"settings": entry}}, Dumper=IndentingDumper, sort_keys=False, width=110)
    return f"---\n# {NOTICE}\n{body}"


if __name__ == "__main__":
    for path, text in outputs().items():
        path.write_text(text, encoding="utf-8")
