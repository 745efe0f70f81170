# shellcheck shell=bash
# Installs what .ci/run needs and the machine lacks. Java and Maven must be there already.

tools=${XDG_CACHE_HOME:-$HOME/.cache}/recallstream/tools
export PATH=$tools/uv/bin:$tools/validators/bin:$tools/debian/usr/bin:$PATH
mkdir -p "$tools"

has() {
    local program
    for program; do command -v "$program" >/dev/null || return 1; done
}

need_uv() {
    if ! uv --version >/dev/null 2>&1; then
        python3 -m venv "$tools/uv"
        "$tools/uv/bin/pip" install -q uv==0.14.0
    fi
}

python_for() {
    local found
    for found in "$(pyenv root 2>/dev/null)/versions/$1".*/bin/python "$tools/python-$1/bin/python"; do
        if [[ -x $found ]]; then
            echo "$found"
            return
        fi
    done
    if uv python find --system "$1" 2>/dev/null; then
        return
    elif has micromamba; then
        micromamba create -q -y -p "$tools/python-$1" -c conda-forge "python=$1" >&2
        echo "$tools/python-$1/bin/python"
    else
        echo "$1" # uv downloads it.
    fi
}

system_packages() {
    has redis-server redis-sentinel chromium promtool || apt-get update -q
    has redis-server redis-sentinel chromium || install_without_starting redis-server redis-sentinel chromium
    # Only the tool is wanted, not the server, its user or its exporters.
    has promtool || (
        cd "$(mktemp -d)" || exit
        apt-get download -q prometheus
        mkdir -p "$tools/debian"
        dpkg-deb --fsys-tarfile prometheus_*.deb | tar -x -C "$tools/debian" ./usr/bin/promtool
    )
}

# Debian starts a service when it is installed, unless policy-rc.d forbids it.
install_without_starting() (
    if [[ ! -e /usr/sbin/policy-rc.d ]]; then
        trap 'rm /usr/sbin/policy-rc.d' EXIT
        printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
        chmod +x /usr/sbin/policy-rc.d
    fi
    DEBIAN_FRONTEND=noninteractive apt-get install -q -y --no-install-recommends "$@"
)

validators() {
    if has docker-compose kubectl shellcheck; then
        return
    elif has micromamba; then
        micromamba create -q -y -p "$tools/validators" -c conda-forge \
            docker-compose=5.5.1 kubernetes-client=1.34.3 shellcheck=0.11.0
    else
        echo "Install docker-compose, kubectl and shellcheck, or micromamba to fetch them." >&2
        return 1
    fi
}
