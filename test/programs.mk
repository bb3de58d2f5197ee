# The programs that the tests need.

# The unit tests of src/core, built twice: ThreadSanitizer cannot be combined with the other sanitizers.

UNIT_SOURCES := $(wildcard $(ROOT)/test/*_test.cpp $(ROOT)/src/core/*.cpp)
THREAD_SOURCES := $(wildcard $(ROOT)/test/*_threads_test.cpp $(ROOT)/src/core/*.cpp)
UNIT_FLAGS = -std=c++17 -O1 -g $(WARNINGS) -I$(ROOT)/src -fno-sanitize-recover=all
vpath %.cpp $(ROOT)/test $(ROOT)/src/core $(ROOT)/src/cli

# $(1): the program's name; $(2): its sanitizers; $(3): its sources
define unit_program
$(BUILD)/$(1)/%.o: %.cpp
	$$(call compile,$$(UNIT_FLAGS) -fsanitize=$(2))
$(BUILD)/$(1)/run: $(patsubst %.cpp,$(BUILD)/$(1)/%.o,$(notdir $(3)))
	$$(CXX) -fsanitize=$(2) $$^ -lgtest -lgtest_main -pthread -o $$@
endef

COMMA := ,
$(eval $(call unit_program,unit,address$(COMMA)undefined,$(filter-out %_threads_test.cpp,$(UNIT_SOURCES))))
$(eval $(call unit_program,threads,thread,$(THREAD_SOURCES)))

# Older sanitizers cannot cope with the address randomization of newer kernels.
unitcheck: $(BUILD)/unit/run $(BUILD)/threads/run
	for program in $^; do setarch -R $$program --gtest_brief=1 || exit 1; done
.PHONY: unitcheck

# The board reader of pg_fastps under libFuzzer. For a long run: make fuzzcheck FUZZ=-max_total_time=600
FUZZ = -seed=1 -runs=1500
FUZZ_SOURCES := $(ROOT)/test/board_fuzzer.cpp $(wildcard $(ROOT)/src/core/*.cpp) \
	$(filter-out $(addprefix $(ROOT)/src/cli/,main.cpp options.cpp screen.cpp watch.cpp),$(wildcard $(ROOT)/src/cli/*.cpp))
FUZZ_FLAGS = $(UNIT_FLAGS) -fsanitize=fuzzer,address,undefined

$(BUILD)/fuzz/%: override CXX = clang++
$(BUILD)/fuzz/%.o: %.cpp
	$(call compile,$(FUZZ_FLAGS) -O0)
$(BUILD)/fuzz/run: $(patsubst %.cpp,$(BUILD)/fuzz/%.o,$(notdir $(FUZZ_SOURCES)))
	$(CXX) $(FUZZ_FLAGS) $^ -lfmt -o $@

fuzzcheck: $(BUILD)/fuzz/run
	setarch -R $< -verbosity=0 -print_final_stats=1 -print_funcs=0 -len_control=0 -max_len=400 -timeout=20 $(FUZZ)
.PHONY: fuzzcheck

# Other libraries, for the TAP tests.
install-test-modules: installdirs
	for name in impostor jam; do \
	  $(CXX) $(SERVER_FLAGS) -shared $(ROOT)/test/$$name.cpp -o '$(DESTDIR)$(pkglibdir)'/pg_fastpaths_$$name.so || exit 1; \
	done
.PHONY: install-test-modules

$(BUILD)/bench/contention: $(ROOT)/bench/contention.cpp $(CORE_OBJS)
	mkdir -p $(@D) && $(CXX) $(COMMON_FLAGS) $^ -pthread -o $@
