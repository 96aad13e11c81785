#!/usr/bin/env bash
# usage: scripts/with-scratch tests/relocatable.sh MAJOR PROFILE
# Extracts the relocatable tarball outside a PostgreSQL installation that lacks the extension, and
# checks that the server generates IDs, with and without preloading. MAJOR is 18 or later.
set -euo pipefail
source scripts/lib.sh

scripts/setup compiler
pg_config=$(scripts/postgres "$1")
bin_directory=$("$pg_config" --bindir)
extension_directory=$SNOWFLAKE_SCRATCH/extension
server_directory=$SNOWFLAKE_SCRATCH/server
export PGDATA=$server_directory/data PGHOST=$server_directory PGPORT=5432 PGUSER=postgres PGDATABASE=postgres

# usage: run_program NAME ARGUMENT...
run_program() (
    cd /
    if is_root; then
        setpriv --reuid=nobody --regid=nogroup --clear-groups "$bin_directory/$1" "${@:2}"
    else
        "$bin_directory/$1" "${@:2}"
    fi
)

query() {
    run_program psql -XAtq -v ON_ERROR_STOP=1 -c "$1"
}

clean_up() {
    if [[ -e $PGDATA/postmaster.pid ]]; then
        run_program pg_ctl stop --silent --mode=immediate
        cat "$server_directory/log" >&2
    fi
}

make --no-print-directory --silent PG_CONFIG="$pg_config" PROFILE="$2" all uninstall DESTDIR=
scripts/package "$pg_config" "$2" "$SNOWFLAKE_SCRATCH" relocatable
umask 022
mkdir "$extension_directory"
tar -C "$extension_directory" -xzf "$SNOWFLAKE_SCRATCH"/*_relocatable.tar.gz

mkdir -m 700 "$server_directory"
if is_root; then chown nobody "$server_directory"; fi
run_program initdb --username=postgres --auth=trust --no-locale --no-sync >/dev/null
cat >>"$PGDATA/postgresql.conf" <<END
listen_addresses = ''
unix_socket_directories = '$server_directory'
extension_control_path = '\$system:$extension_directory/share'
dynamic_library_path = '\$libdir:$extension_directory/lib'
snowflake.worker_id = 7
END

trap clean_up EXIT
for libraries in '' snowflake; do
    run_program pg_ctl start --silent --log="$server_directory/log" \
        --options="-c shared_preload_libraries=$libraries"
    query 'CREATE EXTENSION snowflake'
    worker_id=$(query 'SELECT worker_id FROM snowflake_decode(snowflake_next())')
    [[ $worker_id == 7 ]] || die "the ID has worker id \"$worker_id\" instead of 7."
    worker_pid=$(query 'SELECT pid FROM snowflake_status')
    grep -qF "$extension_directory/lib/snowflake.so" "/proc/$worker_pid/maps" ||
        die "the background worker has not loaded the library from $extension_directory/lib."
    query 'DROP EXTENSION snowflake'
    run_program pg_ctl stop --silent
done
echo "relocatable tarball test passed: without and with preloading"
