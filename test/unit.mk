# The unit tests of src/core, built twice: ThreadSanitizer cannot be combined with the other sanitizers.

UNIT_SOURCES := $(wildcard $(ROOT)/test/*_test.cpp $(ROOT)/src/core/*.cpp)
THREAD_SOURCES := $(wildcard $(ROOT)/test/*_threads_test.cpp $(ROOT)/src/core/*.cpp)
UNIT_FLAGS = -std=c++17 -O1 -g $(WARNINGS) -I$(ROOT)/src -fno-sanitize-recover=all

# $(1): the program's name; $(2): its sanitizers; $(3): its sources
define unit_program
$(BUILD)/$(1)/%.o: $(ROOT)/test/%.cpp
	$$(call compile,$$(UNIT_FLAGS) -fsanitize=$(2))
$(BUILD)/$(1)/%.o: $(ROOT)/src/core/%.cpp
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
