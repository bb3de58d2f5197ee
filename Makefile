# Builds the library and pg_fastps with PGXS. It also works from another directory, as `make -f .../Makefile`.

PG_CONFIG ?= pg_config
ROOT := $(patsubst %/,%,$(dir $(firstword $(MAKEFILE_LIST))))
ifneq ($(ROOT),.)
VPATH := $(ROOT)
endif
FASTPATHS_VERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(ROOT)/pg_fastpaths.control)

EXTENSION = pg_fastpaths
DATA = $(patsubst $(ROOT)/%,%,$(wildcard $(ROOT)/sql/pg_fastpaths--*.sql))
REGRESS = $(sort $(basename $(notdir $(wildcard $(ROOT)/expected/*.out))))
REGRESS_OPTS = --encoding=UTF8 --no-locale
TAP_TESTS = 1

SYSTEM := $(if $(filter dist-windows,$(MAKECMDGOALS)),Windows,$(shell uname -s))
TOOL_PLATFORM = posix_tool
CXX_RUNTIME = -lstdc++
LINKAGE = -fPIC -fno-plt -fvisibility=hidden
ifeq ($(SYSTEM),Linux)
PLATFORM = posix linux linux_segments
else ifeq ($(SYSTEM),Windows)
PLATFORM = emulated_segments windows windows_memory windows_security
TOOL_PLATFORM = windows_tool
else ifeq ($(filter FreeBSD Darwin,$(SYSTEM)),)
$(error pg_fastpaths does not support $(SYSTEM); for Windows, see docs/install.md)
else ifneq ($(UNTESTED_PLATFORM),yes)
$(error on $(SYSTEM) pg_fastpaths has been compiled but never run: to try it, though not in production, pass UNTESTED_PLATFORM=yes)
else
PLATFORM = posix bsd emulated_segments posix_memory
CXX_RUNTIME = -lc++
endif

# With WITH_PG_FASTPS=no, only the extension is built and installed. WITH_CURSES=no leaves out the live screen.
WITH_PG_FASTPS ?= yes
WITH_CURSES ?= $(if $(filter Windows,$(SYSTEM)),no,yes)
ifeq ($(findstring <$(WITH_PG_FASTPS) $(WITH_CURSES)>,<yes yes> <yes no> <no yes> <no no>),)
$(error WITH_PG_FASTPS and WITH_CURSES must be yes or no)
endif
ifeq ($(WITH_CURSES),no)
OMITTED_FILES = $(addprefix cli/screen/,terminal.cpp screen.cpp screen_keys.cpp signals.cpp)
endif

# The source folders. The core is plain C++, which the library and pg_fastps share.
FEATURES = titles sessions blocking history locks blame errors limits plans events advice
CORE_FOLDERS = board $(filter-out events,$(FEATURES))
# extension/core is linked last. Its large variable `backend` then follows the small variables of all other folders,
# so that a new process has to copy fewer pages.
SERVER_FOLDERS = pg $(FEATURES:%=%/server) extension extension/core
CLI_FOLDERS = cli $(addprefix cli/,text source ps reports history page screen)

# Our assertions are on where the server's are.
SERVER_CONFIG := $(shell $(PG_CONFIG) --includedir-server 2>/dev/null)/pg_config.h
ASSERTIONS := $(if $(WINDOWS_SERVER),,$(if $(shell grep -s '^.define USE_ASSERT_CHECKING' $(SERVER_CONFIG)),-UNDEBUG))

# The objects of the core and of pg_fastps need no server header, so the builds for all servers share them.
BUILD = build$(if $(filter Windows,$(SYSTEM)),/windows)
CORE_BUILD = $(BUILD)/core$(if $(ASSERTIONS),-with-assertions)
SERVER_BUILD := $(BUILD)/server-$(shell { $(PG_CONFIG); echo '$(WINDOWS_SERVER)'; } 2>/dev/null | cksum | cut -d' ' -f1)
CORE_OBJS := $(CORE_FOLDERS:%=$(CORE_BUILD)/%.folder.o) $(PLATFORM:%=$(CORE_BUILD)/platform/%.o)
CLI_OBJS := $(CLI_FOLDERS:%=$(BUILD)/tool/%.folder.o) $(BUILD)/tool/platform/$(TOOL_PLATFORM).o
SERVER_OBJS := $(SERVER_FOLDERS:%=$(SERVER_BUILD)/%.folder.o)

MODULE_big = pg_fastpaths
OBJS = $(CORE_OBJS) $(SERVER_OBJS)
SHLIB_LINK = $(CXX_RUNTIME)
SCRIPTS_built := $(if $(filter yes,$(WITH_PG_FASTPS)),pg_fastps)
EXTRA_CLEAN = $(BUILD) pg_fastps

# PGXS's rule for JIT bitcode ignores our C++ flags, and nothing here would be inlined into a query.
override with_llvm = no

ifeq ($(SYSTEM),Windows)
include $(ROOT)/windows.mk
else
SERVER_VERSION := $(shell $(PG_CONFIG) --version 2>/dev/null)
PGXS := $(shell $(PG_CONFIG) --pgxs 2>/dev/null)
ifeq ($(SERVER_VERSION),)
$(error cannot run $(PG_CONFIG): install postgresql-server-dev-15 or a later one, or set PG_CONFIG)
else ifeq ($(filter 15% 16% 17% 18% 19%,$(word 2,$(SERVER_VERSION))),)
$(error pg_fastpaths supports PostgreSQL 15 to 19, and $(PG_CONFIG) is that of $(SERVER_VERSION): install postgresql-server-dev-15 or a later one, or set PG_CONFIG)
else ifeq ($(wildcard $(PGXS)),)
$(error $(SERVER_VERSION) has no PGXS: install its postgresql-server-dev package)
endif
include $(PGXS)
SERVER_DEFINES := $(filter -DEXEC_BACKEND%,$(shell $(PG_CONFIG) --cppflags --cflags))
endif

# The server's own flags are those of the compiler that built it, which ours may refuse. PGXS links with CFLAGS.
override CFLAGS = $(SANITIZE)
# -g1 is enough for backtraces with line numbers, and compiles much faster than -g.
OPTIMIZE ?= -O2 -g1
# GCC's subobject-linkage warning takes the .cpp files of a folder for headers, because they are included.
# Clang's warning about designated initializers objects to the server's PG_MODULE_MAGIC.
WARNINGS = -Wall -Wextra -Wno-unknown-warning-option -Wno-subobject-linkage \
	-Wno-missing-designated-field-initializers $(WERROR)
COMMON_FLAGS = -std=c++17 $(OPTIMIZE) $(SANITIZE) $(WARNINGS) $(SYSTEM_FLAGS) -DNDEBUG -I$(ROOT)/src \
	$(PG_CPPFLAGS) $(PG_CXXFLAGS) -DPG_FASTPATHS_VERSION='"$(FASTPATHS_VERSION)"'
# A jump table is on a page of its own, which the protocol tap would have to fetch again for each statement.
LIBRARY_FLAGS = $(COMMON_FLAGS) $(LINKAGE) -fno-exceptions -fno-rtti -fno-threadsafe-statics \
	-fno-strict-aliasing -fwrapv -fno-jump-tables $(ASSERTIONS)
SERVER_FLAGS = $(LIBRARY_FLAGS) $(SERVER_DEFINES) -isystem $(includedir_server) \
	-idirafter $(includedir) -idirafter $(ROOT)/src/pg/shim
CLI_FLAGS = $(COMMON_FLAGS) $(if $(filter no,$(WITH_CURSES)),-DWITHOUT_CURSES)
CURSES_LIBS = $(if $(filter Darwin,$(SYSTEM)),-lncurses,-lncursesw $(if $(filter Linux,$(SYSTEM)),-ltinfo))
CLI_LIBS = -lsqlite3 -lfmt $(if $(filter yes,$(WITH_CURSES)),$(CURSES_LIBS)) $(if $(filter Darwin,$(SYSTEM)),-liconv)

# With PROGRESS=1, a silent make still names each object as it starts on it.
compile = $(if $(PROGRESS),echo '  compiling $(or $*,$(@F))' &&) mkdir -p $(@D) && $(CXX) $(1) -MMD -MP -c $< -o $@

# All .cpp files of a folder are compiled as one translation unit, because most of the time for a single file goes
# into its headers. So two files of one folder must not define the same name, even in an anonymous namespace.
# The list of files is rewritten only when it has changed.
$(BUILD)/folders/%.cpp: FORCE
	@mkdir -p $(@D) && printf '#include "%s"\n' $(call files_of_folder,$*) > $@.new
	@if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi
.PRECIOUS: $(BUILD)/folders/%.cpp
files_of_folder = $(filter-out $(OMITTED_FILES),$(patsubst $(ROOT)/src/%,%,$(sort $(wildcard $(ROOT)/src/$(1)/*.cpp))))

BUILD_FILES = $(ROOT)/Makefile $(ROOT)/pg_fastpaths.control
$(CORE_BUILD)/%.folder.o: $(BUILD)/folders/%.cpp $(BUILD_FILES)
	$(call compile,$(LIBRARY_FLAGS))
$(CORE_BUILD)/platform/%.o: $(ROOT)/src/platform/%.cpp $(BUILD_FILES)
	$(call compile,$(LIBRARY_FLAGS))
$(SERVER_BUILD)/%.folder.o: $(BUILD)/folders/%.cpp $(BUILD_FILES)
	$(call compile,$(SERVER_FLAGS))
$(BUILD)/tool/%.folder.o: $(BUILD)/folders/%.cpp $(BUILD_FILES)
	$(call compile,$(CLI_FLAGS))
$(BUILD)/tool/platform/%.o: $(ROOT)/src/platform/%.cpp $(BUILD_FILES)
	$(call compile,$(COMMON_FLAGS))

CHECK_BUILD = CXX='$(CXX)' WITH_CURSES=$(WITH_CURSES) sh $(ROOT)/scripts/check_build.sh
CLI_CHECKED = $(BUILD)/tool/checked-with-curses-$(WITH_CURSES)
$(CORE_OBJS) $(SERVER_OBJS): | $(SERVER_BUILD)/checked $(if $(SCRIPTS_built),$(CLI_CHECKED))
$(CLI_OBJS): | $(CLI_CHECKED)
$(SERVER_BUILD)/checked:
	@$(CHECK_BUILD) extension $(SERVER_FLAGS)
	@mkdir -p $(@D) && touch $@
$(CLI_CHECKED):
	@$(CHECK_BUILD) pg_fastps $(CLI_FLAGS)
	@mkdir -p $(@D) && touch $@

# The page of --report, with its styles and its scripts in it. main.js runs the other scripts, so it comes last.
PAGE = $(ROOT)/src/cli/page
PAGE_SCRIPTS = $(patsubst %,$(PAGE)/%.js,data view format elements findings chart chart_pointer charts tables main)
$(BUILD)/tool/page.cpp: $(PAGE)/page.html $(PAGE)/page.css $(PAGE_SCRIPTS)
	mkdir -p $(@D) && cat $(PAGE_SCRIPTS) > $(@D)/page.js
	{ echo 'namespace fastpaths { extern const unsigned char kReportPage[] = {' && \
	  sed -e '/^@STYLE@$$/ { r $(PAGE)/page.css' -e 'd; }' -e '/^@SCRIPT@$$/ { r $(@D)/page.js' -e 'd; }' $< | \
	  od -An -v -tu1 | sed 's/[0-9][0-9]*/&,/g' && echo '0}; }'; } > $@.new && mv $@.new $@
$(BUILD)/tool/page.o: $(BUILD)/tool/page.cpp
	$(call compile,$(COMMON_FLAGS))

pg_fastps: $(CLI_OBJS) $(CORE_OBJS) $(BUILD)/tool/page.o
	$(CXX) $(SANITIZE) $(PG_LDFLAGS) $(CLI_LDFLAGS) $^ $(CLI_LIBS) -o $@

# Relinks the library when PG_CONFIG names another server than last time.
$(shlib): $(BUILD)/linked-for
$(BUILD)/linked-for: FORCE
	@mkdir -p $(@D) && echo $(SERVER_BUILD) | cmp -s - $@ || echo $(SERVER_BUILD) > $@
.PHONY: FORCE

# The version is written in pg_fastpaths.control. This copies it to where packaging tools need it.
stamp-version:
	cd $(ROOT) && sed -i -E '/meta-spec/,$$! s/("version": ")[^"]*/\1$(FASTPATHS_VERSION)/' META.json
	cd $(ROOT) && sed -i -E 's/^(Version: *).*/\1$(FASTPATHS_VERSION)/' pg_fastpaths.spec
	cd $(ROOT) && if [ -d debian ]; then sed -i -E '1 s/\(.*\)/($(FASTPATHS_VERSION))/' debian/changelog; fi

DIST = pg_fastpaths-$(FASTPATHS_VERSION)
DIST_FILES = META.json Makefile windows.mk pg_fastpaths.control README.md CHANGELOG.md CONTRIBUTING.md LICENSE dev .clang-format .clang-tidy \
	Dockerfile .dockerignore pg_fastpaths.spec src sql expected t test bench scripts docs monitoring completion
dist: stamp-version
	rm -rf $(BUILD)/$(DIST) $(DIST).zip && mkdir -p $(BUILD)/$(DIST)
	cp -R $(addprefix $(ROOT)/,$(DIST_FILES)) $(BUILD)/$(DIST)
	cd $(BUILD) && zip -qrX '$(CURDIR)/$(DIST).zip' $(DIST)
.PHONY: stamp-version dist

include $(ROOT)/test/programs.mk
-include $(wildcard $(patsubst %.o,%.d,$(CORE_OBJS) $(CLI_OBJS) $(SERVER_OBJS) $(TEST_OBJS)))
