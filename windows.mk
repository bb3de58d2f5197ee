# Cross-builds for Windows with MinGW, in place of PGXS. docs/install.md says how.

ifeq ($(and $(WINDOWS_SERVER),$(WINDOWS_LIBRARIES)),)
$(error set WINDOWS_SERVER to an installation of PostgreSQL for Windows, and WINDOWS_LIBRARIES to what "./dev port windows set_up" makes)
endif

HOST = x86_64-w64-mingw32
override CXX = $(HOST)-g++-posix
includedir := $(WINDOWS_SERVER)/include
includedir_server := $(firstword $(wildcard $(includedir)/server $(includedir)/postgresql/server))
LINKAGE = -Wno-attributes
SERVER_DEFINES = -isystem $(includedir_server)/port/win32 -include $(ROOT)/src/pg/shim/rename_stat.h
SYSTEM_FLAGS = -isystem $(WINDOWS_LIBRARIES)/include -DFMT_HEADER_ONLY -D_WIN32_WINNT=0x0A00

# Both have their C++ runtime linked in, so they need no file that Windows lacks.
$(BUILD)/pg_fastpaths.dll: $(OBJS) FORCE
	$(CXX) -shared -static -s $(OBJS) $(wildcard $(WINDOWS_SERVER)/lib/postgres.lib $(WINDOWS_SERVER)/lib/libpostgres.a) -lntdll -o $@
$(BUILD)/pg_fastps.exe: $(CLI_OBJS) $(CORE_OBJS) $(BUILD)/tool/page.o $(BUILD)/manifest.o
	$(CXX) -static -s $^ $(WINDOWS_LIBRARIES)/lib/libsqlite3.a -lntdll -o $@
$(BUILD)/manifest.o: $(ROOT)/src/platform/windows.manifest
	mkdir -p $(@D) && echo '1 24 "$<"' | $(HOST)-windres -o $@

WINDOWS_MAJOR := $(shell sed -n 's/^.define PG_MAJORVERSION_NUM //p' $(includedir_server)/pg_config.h | tr -d '\r')
WINDOWS_DIST = pg_fastpaths-$(FASTPATHS_VERSION)-pg$(WINDOWS_MAJOR)-windows-x64
dist-windows: $(BUILD)/pg_fastpaths.dll $(BUILD)/pg_fastps.exe
	rm -rf $(BUILD)/zip $(WINDOWS_DIST).zip
	install -D -t $(BUILD)/zip/lib $(BUILD)/pg_fastpaths.dll
	install -D -t $(BUILD)/zip/bin $(BUILD)/pg_fastps.exe
	install -D -m 644 -t $(BUILD)/zip/share/extension $(addprefix $(ROOT)/,pg_fastpaths.control $(DATA))
	install -D -m 644 -t $(BUILD)/zip/doc/pg_fastpaths $(ROOT)/LICENSE $(ROOT)/README.md $(ROOT)/docs/*.md
	cd $(BUILD)/zip && zip -qrX '$(CURDIR)/$(WINDOWS_DIST).zip' .
.PHONY: dist-windows
