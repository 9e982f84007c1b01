# What both kubeadm scripts begin with: the hosts, and the way to run lines on them.
set -eEuo pipefail
read -ra servers <<<"$SERVERS"
read -ra nodes <<<"$SERVERS $WORKERS"
read -ra ssh_options <<<"$SSH_OPTIONS"
first=${servers[0]}
on() { ssh "${ssh_options[@]}" "$1" sudo bash -es; }
all_of() { for job in "$@"; do wait "$job"; done; }
