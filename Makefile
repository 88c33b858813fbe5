# `make` and `make install` build the extension with PGXS. The tasks install what they need:
#
#   make demo          a private cluster with the Music Store, and a tour of it
#   make test          every suite; ONLY="name..." picks tests, ACCEPT=1 rewrites their expected files
#   make test-all      the same on PostgreSQL 15, 16, 17 and 18
#   make test-sanitize the same under AddressSanitizer and UBSan
#   make test-failover kills primaries under Patroni
#   make differential  generated statements, compared with one server; ARGS=--help
#   make lint          formatting, clang-tidy, the order of the folders, Python and shell
#   make bench         colocate against one server and Citus; ONLY="name..." picks workloads, ARGS=--help
#   make bench-transactions  what consistent reads cost, keys that the node owns, and deadlocks
#   make bench-delay   the short workloads with a delay between nodes
#   make bench-overhead  the instructions added to statements on an undistributed table
#   make bench-scale   one-key reads at 16 nodes, 4,096 shards and 1,000 tables
#   make bench-relocation, bench-schema   placement changes; DDL with many tables and partitions
#   make program       the colocate program, as build/cmake/colocate
#   make dist, deb     a source archive and Debian packages, in build/
#
# The tasks install the extension in a private copy of PostgreSQL. INSTALLED=1 uses the one already installed.

export PG_CONFIG ?= pg_config
VERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" colocate.control)
BENCHMARKS := bench-relocation bench-schema bench-scale bench-transactions bench-delay bench-overhead
TASKS := demo test test-all test-sanitize test-failover $(BENCHMARKS) differential chaos bench lint program dist deb

ifneq ($(filter $(TASKS),$(MAKECMDGOALS)),)

.PHONY: $(TASKS)
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)
WITH_EXTENSION = $(if $(INSTALLED),,MAKEFLAGS="$$MAKEFLAGS -j$(JOBS)" regress/support/with-private-postgres)
export PYTHONDONTWRITEBYTECODE := 1
export CMAKE_BUILD_PARALLEL_LEVEL := $(if $(INSTALLED),1,$(JOBS))
MAKEFLAGS += --no-print-directory

program:
	@.ci/install-packages demo
	@cmake -S . -B build/cmake --log-level=WARNING -DCMAKE_RULE_MESSAGES=OFF -DCMAKE_TARGET_MESSAGES=OFF >/dev/null
	@cmake --build build/cmake

demo: program
	@$(WITH_EXTENSION) citus_style_docs/demo/run

test: export INJECTION_POINTS := 1
test: program
	@.ci/install-packages test
	@$(if $(ONLY),,.ci/install-packages clients || echo "The tests of clients that are missing will be skipped.")
	@set -f; $(WITH_EXTENSION) $(PYTHON) regress/run.py $(if $(ACCEPT),--accept) $(ONLY)

differential: program
	@.ci/install-packages test
	@PYTHONPATH=regress $(WITH_EXTENSION) $(PYTHON) -m differential $(ARGS)

chaos: program
	@.ci/install-packages test
	@PYTHONPATH=regress $(WITH_EXTENSION) $(PYTHON) -m support.chaos $(ARGS)

bench: program
	@.ci/install-packages bench
	@set -f; PYTHONPATH=regress $(WITH_EXTENSION) $(PYTHON) bench/run.py $(ARGS) $(ONLY)

test-sanitize:
	@SANITIZE=1 OPTIMIZE=-Og $(MAKE) test INSTALLED=

test-failover:
	@.ci/install-packages failover
	@COLOCATE_TEST_PATRONI=1 $(MAKE) test ONLY=Patroni

$(BENCHMARKS): bench-%: program
	@.ci/install-packages bench
	@PYTHONPATH=regress $(WITH_EXTENSION) $(PYTHON) bench/$*.py $(ARGS)

test-all:
	@status=0; for version in 15 16 17 18; do \
	  echo "PostgreSQL $$version"; .ci/with-postgres $$version $(MAKE) test || status=1; \
	done; exit $$status

lint:
	@.ci/install-packages test bench lint
	@.ci/lint

dist:
	@mkdir -p build
	git archive --prefix=colocate-$(VERSION)/ -o build/colocate-$(VERSION).tar.gz HEAD

deb: program
	@.ci/install-packages package
	@MAKEFLAGS="$$MAKEFLAGS -j$(JOBS)" .ci/build-deb $(VERSION)

else

OPTIMIZE ?= -O2
# INJECTION_POINTS=1 makes the build that the fault tests need.
BUILD := build/pg$(word 2,$(subst ., ,$(shell $(PG_CONFIG) --version)))$(OPTIMIZE)$(if $(INJECTION_POINTS),-test)$(if $(SANITIZE),-sanitize)
SANITIZERS := $(if $(SANITIZE),-fsanitize=address -fsanitize=undefined -fno-omit-frame-pointer)

EXTENSION := colocate
MODULE_big := colocate
SOURCES := $(filter-out src/cli/%,$(wildcard src/*/*.cpp))
OBJS := $(SOURCES:src/%.cpp=$(BUILD)/%.o)
DATA_built := $(BUILD)/colocate--$(VERSION).sql
DATA := $(wildcard sql/updates/*.sql)
SHLIB_LINK := -lpq -lstdc++ $(SANITIZERS)
EXTRA_CLEAN := build results
override with_llvm := no

PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

EXTENSION_FLAGS = -std=gnu++20 $(OPTIMIZE) -g1 -fPIC -fvisibility=hidden -fno-strict-aliasing -fwrapv \
  -Wall -Wextra -Wno-register -Wno-clobbered -Wno-missing-field-initializers -D_GNU_SOURCE -MMD -MP -I$(BUILD) -Iinclude \
  -isystem $(includedir_server) -isystem $(includedir) $(if $(INJECTION_POINTS),-DCOLOCATE_INJECTION_POINTS) \
  $(SANITIZERS) $(COPT)
PRECOMPILED := $(BUILD)/colocate/pg/postgres.hpp.gch

$(PRECOMPILED): include/colocate/pg/postgres.hpp
	@mkdir -p $(@D)
	cp $< $(@D)
	$(CXX) $(EXTENSION_FLAGS) -x c++-header -c $< -o $@

$(BUILD)/core/%.o: src/core/%.cpp
	@mkdir -p $(@D)
	$(CXX) $(EXTENSION_FLAGS) -c $< -o $@

$(BUILD)/%.o: src/%.cpp $(PRECOMPILED)
	@mkdir -p $(@D)
	$(CXX) $(EXTENSION_FLAGS) -include colocate/pg/postgres.hpp -c $< -o $@

$(DATA_built): $(sort $(wildcard sql/*.sql))
	@mkdir -p $(@D)
	cat $^ > $@

# Every configuration links to the same file, so it is linked again whenever the list of objects changes.
$(shlib): build/objects
build/objects: FORCE
	@mkdir -p $(@D)
	@echo $(OBJS) | cmp -s - $@ || echo $(OBJS) > $@
.PHONY: FORCE

-include $(OBJS:.o=.d)

endif
