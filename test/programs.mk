# The programs that the tests need.

# The unit tests of what needs no server, built twice: ThreadSanitizer cannot be combined with the other sanitizers.

THREAD_TESTS := $(wildcard $(ROOT)/test/*_threads_test.cpp)
UNIT_TESTS := $(filter-out $(THREAD_TESTS),$(wildcard $(ROOT)/test/*_test.cpp))
UNIT_FLAGS = -std=c++17 -O1 -g1 $(WARNINGS) -I$(ROOT)/src -fno-sanitize-recover=all

# Defines the rules for one test program.
#   $(1)  its name
#   $(2)  its flags; pass a variable if they have commas
#   $(3)  its single source files
#   $(4)  the folders of src/ that it needs
#   $(5)  its libraries
define test_program
$(1)_OBJS := $(patsubst $(ROOT)/%.cpp,$(BUILD)/$(1)/%.o,$(3)) $(patsubst %,$(BUILD)/$(1)/%.folder.o,$(4))
$(1)_FLAGS := $(2)
TEST_OBJS += $$($(1)_OBJS)
$(BUILD)/$(1)/%.o: $(ROOT)/%.cpp
	$$(call compile,$$(UNIT_FLAGS) $$($(1)_FLAGS))
$(BUILD)/$(1)/%.folder.o: $(BUILD)/folders/%.cpp
	$$(call compile,$$(UNIT_FLAGS) $$($(1)_FLAGS))
$(BUILD)/$(1)/run: $$($(1)_OBJS)
	$$(CXX) $(2) $$^ $(5) -o $$@
endef

GTEST = -lgtest -lgtest_main -pthread
MEMORY_CHECKS = -fsanitize=address,undefined
THREAD_CHECKS = -fsanitize=thread -Wno-tsan
PLATFORM_SOURCES := $(patsubst %,$(ROOT)/src/platform/%.cpp,$(PLATFORM) $(TOOL_PLATFORM))
$(eval $(call test_program,unit,$(MEMORY_CHECKS),$(UNIT_TESTS) $(PLATFORM_SOURCES),$(CORE_FOLDERS) cli/text,$(GTEST) -lfmt))
$(eval $(call test_program,threads,$(THREAD_CHECKS),$(THREAD_TESTS) $(PLATFORM_SOURCES),board,$(GTEST)))
# The segments of Windows and the BSDs, on this system's POSIX shared memory.
$(eval $(call test_program,emulated_segments,$(MEMORY_CHECKS) -DEMULATED_SEGMENTS,$(addprefix $(ROOT)/test/,platform_test.cpp polled_watch.cpp) \
	$(filter-out %/linux_segments.cpp,$(PLATFORM_SOURCES)) $(addprefix $(ROOT)/src/platform/,emulated_segments.cpp posix_memory.cpp),,$(GTEST)))
$(eval $(call test_program,orderings,,$(ROOT)/test/orderings.cpp,))

# Older sanitizers cannot cope with the address randomization of newer kernels.
RUN = $(or $(EMULATOR),setarch -R)
unitcheck: $(BUILD)/unit/run $(BUILD)/threads/run $(if $(EMULATOR)$(filter emulated_segments,$(PLATFORM)),,$(BUILD)/emulated_segments/run)
	for program in $^; do $(RUN) $$program --gtest_brief=1 || exit 1; done
orderingcheck: $(BUILD)/orderings/run
	$<
.PHONY: unitcheck orderingcheck

# The board reader of pg_fastps under libFuzzer. For a long run: make fuzzcheck FUZZ=-max_total_time=600
FUZZ = -seed=1 -runs=1500
FUZZ_SOURCES := $(ROOT)/test/board_fuzzer.cpp $(PLATFORM_SOURCES)
FUZZ_FOLDERS := $(CORE_FOLDERS) $(addprefix cli/,text source ps reports history)

$(BUILD)/fuzz/%: override CXX = clang++
$(eval $(call test_program,fuzz,$(MEMORY_CHECKS) -fsanitize=fuzzer -O0,$(FUZZ_SOURCES),$(FUZZ_FOLDERS),-lfmt -lsqlite3))

fuzzcheck: $(BUILD)/fuzz/run
	setarch -R $< -verbosity=0 -print_final_stats=1 -print_funcs=0 -len_control=0 -max_len=400 -timeout=20 $(FUZZ)
.PHONY: fuzzcheck

# Other libraries, for the TAP tests.
install-test-modules: installdirs
	for name in impostor jam dawdle; do \
	  $(CXX) $(SERVER_FLAGS) -shared $(ROOT)/test/$$name.cpp -o '$(DESTDIR)$(pkglibdir)'/pg_fastpaths_$$name.so || exit 1; \
	done
	$(CXX) $(SERVER_FLAGS) -shared $(addprefix $(ROOT)/,test/lexer.cpp $(patsubst %,src/history/%.cpp,normalize select_lists sql_lexer)) \
	  -o '$(DESTDIR)$(pkglibdir)'/pg_fastpaths_lexer.so
.PHONY: install-test-modules
