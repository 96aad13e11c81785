# shellcheck shell=bash
# Functions and paths that the other scripts share. Every script runs in the root of the checkout.

# The PostgreSQL major versions that the extension supports, oldest first.
MAJOR_VERSIONS=(15 16 17 18 19)
# Those that CI installs and tests. Debian 12 and conda-forge have no package of the others.
# shellcheck disable=SC2034
CI_MAJOR_VERSIONS=(15 16 17 18)

die() {
    echo "error: $*" >&2
    exit 1
}

has_command() {
    command -v "$1" >/dev/null
}

is_root() {
    ((EUID == 0))
}

run_as_root() {
    if is_root; then "$@"; else sudo "$@"; fi
}

is_package_installed() {
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]
}

# Installs the given Debian packages. It uses sudo only if one of them is missing.
install_packages() {
    local package missing_packages=()
    for package; do
        is_package_installed "$package" || missing_packages+=("$package")
    done
    if ((${#missing_packages[@]})); then
        has_command apt-get || die "could not install ${missing_packages[*]}: apt-get is not on PATH."
        run_as_root apt-get update -qq
        run_as_root env DEBIAN_FRONTEND=noninteractive \
            apt-get install -qq --no-install-recommends "${missing_packages[@]}"
    fi >&2
}

# usage: get_major_version PROGRAM
get_major_version() {
    "$1" --version | grep -oE '[0-9]+' | head -n 1
}

is_supported_major_version() {
    [[ " ${MAJOR_VERSIONS[*]} " == *" $1 "* ]]
}

# usage: get_locked_version PACKAGE
get_locked_version() {
    grep -A 1 -x "name = \"$1\"" Cargo.lock | sed -n 's/^version = "\(.*\)"/\1/p'
}

require_rust() {
    local required installed
    required=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
    has_command cargo ||
        die "cargo is not on PATH. Install Rust $required or later from https://rustup.rs."
    installed=$(rustc --version | cut -d ' ' -f 2)
    printf '%s\n' "$required" "$installed" | sort --version-sort --check=quiet ||
        die "Rust $installed is too old. Install $required or later, with \"rustup update\"."
}

# Holds the private PostgreSQL installations, the cargo tools and the build directory of CI. Root's
# cache is outside its home directory, which the unprivileged test servers cannot read.
if is_root; then
    SNOWFLAKE_CACHE=${SNOWFLAKE_CACHE:-/var/cache/snowflake}
else
    SNOWFLAKE_CACHE=${SNOWFLAKE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/snowflake}
fi
TOOLS_DIRECTORY=$SNOWFLAKE_CACHE/tools
# Added only once, because pgrx can generate its bindings again whenever PATH differs.
[[ $PATH == "$TOOLS_DIRECTORY/bin:"* ]] || PATH=$TOOLS_DIRECTORY/bin:$PATH
