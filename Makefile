PG_CONFIG ?= pg_config
OPTIMIZE ?= -O2
VERSION := 0.1.0
BUILD := build/pg$(word 2,$(subst ., ,$(shell $(PG_CONFIG) --version)))$(OPTIMIZE)

EXTENSION := colocate
MODULE_big := colocate
SOURCES := $(filter-out src/cli/%,$(wildcard src/*/*.cpp))
OBJS := $(SOURCES:src/%.cpp=$(BUILD)/%.o)
DATA_built := $(BUILD)/colocate--$(VERSION).sql
SHLIB_LINK := -lpq -lstdc++
override with_llvm := no

PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

EXTENSION_FLAGS = -std=gnu++20 $(OPTIMIZE) -g1 -fPIC -fvisibility=hidden -fno-strict-aliasing -fwrapv \
  -Wall -Wextra -Wno-register -Wno-missing-field-initializers -D_GNU_SOURCE -MMD -MP -I$(BUILD) -Iinclude \
  -isystem $(includedir_server) -isystem $(includedir) $(COPT)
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

-include $(OBJS:.o=.d)
