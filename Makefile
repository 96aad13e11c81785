# `make`, `make install` and `make uninstall` install no prerequisites. The other targets install
# those that they need, through scripts/setup. CONTRIBUTING.md describes every target.

SHELL := bash

# The installation that all, install, uninstall and package use.
PG_CONFIG ?= pg_config
# The cargo profile of all, install, package, test-install and bench: release or dev.
PROFILE := release
# What package creates.
FORMATS := deb tarball relocatable
# The major version of the private installation that run, bench and the tests use, or the absolute
# path of the pg_config of one that was built by hand.
PG ?=

# Directories are included so that deleting a file also causes a build.
SOURCES := $(shell find src crates sql) Cargo.toml Cargo.lock snowflake.control scripts/build
INSTALLATION_HASH := $(shell '$(PG_CONFIG)' --version --configure 2>/dev/null | cksum | cut -d ' ' -f 1)
OUTPUT_DIRECTORY := target/extension/$(PROFILE)-$(INSTALLATION_HASH)

.PHONY: all install uninstall package freeze setup run soak bench lint
.PHONY: test test-servers test-preloaded test-crates test-pgrx test-sql test-install test-relocatable
.NOTPARALLEL:

all: $(OUTPUT_DIRECTORY)/lib/snowflake.so

# A file target, so that `sudo make install` needs no Rust after `make`.
$(OUTPUT_DIRECTORY)/lib/snowflake.so: $(SOURCES)
	scripts/build '$(PG_CONFIG)' '$(PROFILE)' $(OUTPUT_DIRECTORY)

install: all
	install -D -m 755 -t "$(DESTDIR)$$('$(PG_CONFIG)' --pkglibdir)" $(OUTPUT_DIRECTORY)/lib/*
	install -D -m 644 -t "$(DESTDIR)$$('$(PG_CONFIG)' --sharedir)/extension" $(OUTPUT_DIRECTORY)/extension/*

uninstall:
	directory=$$('$(PG_CONFIG)' --pkglibdir) && rm -f "$(DESTDIR)$$directory"/snowflake.so
	directory=$$('$(PG_CONFIG)' --sharedir) && rm -f "$(DESTDIR)$$directory"/extension/snowflake{.control,--*}

package: all
	scripts/package '$(PG_CONFIG)' '$(PROFILE)' dist $(FORMATS)

# The oldest version, because every later one can restore its dumps.
freeze:
	scripts/with-servers 15 dev cargo run --locked --quiet --package snowflake-test-harness --bin freeze

setup:
	scripts/setup compiler servers tests cargo-pgrx cargo-about debhelper shellcheck python node ruby
	scripts/postgres '$(PG)'

run:
	scripts/with-servers '$(PG)' dev cargo run --locked --quiet --package snowflake-test-harness --bin demo

# The server tests are first, because CI compiles other versions while these tests wait.
test: test-servers test-preloaded test-crates test-pgrx

# T is a list of name filters.
test-servers:
	scripts/test-servers '$(PG)' $(T)

# The cluster tests again, with preloading and with ZooKeeper. The skipped ones always use ZooKeeper,
# or are slow and have a shorter counterpart.
test-preloaded:
	SNOWFLAKE_TEST_PRELOAD=on SNOWFLAKE_TEST_STORE=zookeeper scripts/test-servers '$(PG)' $(or $(T),cluster::) \
	    --skip ::authentication:: --skip ::connections:: --skip ::launch:: --skip ::tls:: \
	    --skip concurrent_clients_get --skip in_every_kind_of_column

# The server tests whose results depend on the PostgreSQL version.
test-sql:
	scripts/test-servers '$(PG)' sql:: upgrade::

# Every crate under crates/.
test-crates:
	scripts/setup compiler servers
	scripts/with-scratch cargo test --locked --workspace \
	    --exclude snowflake --exclude snowflake-tests --exclude snowflake-bench
	cargo test --locked --package snowflake-core --features loom --test loom

test-pgrx:
	scripts/test-pgrx '$(PG)'

test-install:
	tests/install.sh '$(PG)' '$(PROFILE)'

test-relocatable:
	scripts/with-scratch tests/relocatable.sh '$(or $(PG),18)' '$(PROFILE)'

soak:
	SCHEDULES=$${SCHEDULES:-1000000} cargo test --locked --release --package snowflake-core \
	    --test simulation random -- --nocapture

# ARGS takes further generators as name=expression, and the options that ARGS=--help lists.
bench:
	scripts/with-servers '$(PG)' '$(PROFILE)' cargo run --locked --quiet --package snowflake-bench -- $(ARGS)

lint:
	cargo fmt --all --check
	scripts/lint shellcheck ruff clippy licenses
