#!/usr/bin/env bash
# usage: tests/install.sh MAJOR PROFILE
# Installs the extension into the system's PostgreSQL in each way that the README describes. Checks
# that the demo runs, that all three ways install identical files, and that removal leaves no file.
# An empty MAJOR selects the default.
set -euo pipefail
source scripts/lib.sh

scripts/setup compiler servers
private_pg_config=$(scripts/postgres "$1")
major=$(get_major_version "$private_pg_config")
export PG_CONFIG=/usr/lib/postgresql/$major/bin/pg_config
[[ -x $PG_CONFIG ]] || die "this test needs PostgreSQL $major from apt, and $PG_CONFIG is missing."
# The private installation is a copy of the system's, so its compiled bindings are reused.
export PGRX_PG_CONFIG_PATH=${PGRX_PG_CONFIG_PATH:-$private_pg_config}
make_arguments=(--no-print-directory PG_CONFIG="$PG_CONFIG" PROFILE="$2")
package=postgresql-$major-snowflake
package_path=dist/${package}_$(get_locked_version snowflake)_$(dpkg --print-architecture)

get_installed_checksums() {
    find "/usr/lib/postgresql/$major" "/usr/share/postgresql/$major" -name 'snowflake*' -type f \
        -exec sha256sum {} + | sort
}

# usage: assert_not_installed MESSAGE
assert_not_installed() {
    local paths
    paths=$(find /usr/{lib,share}/postgresql /usr/share/doc -iname '*snowflake*')
    [[ -z $paths ]] || die "$1: $paths"
}

# usage: assert_same_files_as_package METHOD
assert_same_files_as_package() {
    diff <(echo "$package_checksums") <(get_installed_checksums) ||
        die "$1 and the Debian package installed different files."
}

assert_not_installed "remove the installed extension first"
make "${make_arguments[@]}" package

[[ $(dpkg-deb --field "$package_path.deb" Depends) == *libpq5* ]] ||
    die "the Debian package does not depend on libpq5, which the library links."
run_as_root dpkg --install "$package_path.deb"
package_checksums=$(get_installed_checksums)
scripts/with-scratch cargo run --locked --quiet --package snowflake-test-harness --bin demo \
    </dev/null | grep ' IDs, 0 duplicates'
run_as_root dpkg --remove "$package"
assert_not_installed "removing the Debian package left files"

run_as_root tar -C / -xzf "$package_path.tar.gz"
assert_same_files_as_package "the tarball"
# This notice is in the license file of aws-lc-sys, whose checksum packaging/about.toml records.
grep -q 'The OpenSSL Project' "/usr/share/doc/$package/copyright" ||
    die "the third-party notices are incomplete. Check the checksum in packaging/about.toml."
run_as_root make "${make_arguments[@]}" uninstall
run_as_root rm -r "/usr/share/doc/$package"
assert_not_installed "removing the tarball's files left files"

run_as_root make "${make_arguments[@]}" install
assert_same_files_as_package "make install"
run_as_root make "${make_arguments[@]}" uninstall
assert_not_installed "make uninstall left files"
echo "install tests passed: Debian package, tarball, source"
