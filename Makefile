# Builds the extension into $(BUILD)/extension and the aisle program into $(BUILD)/bin.
#
#   make [PG_CONFIG=...] [BUILD=build/pg18] [SANITIZE=address,undefined] [WERROR=1]
#   make install [DESTDIR=...]
#   make deb, make dist
#
# It follows PGXS's conventions but has its own rules, because PGXS builds inside the source tree,
# one configuration at a time.  Sources are found by wildcard: a new file needs no edit here.

VERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" aisle.control)
BUILD ?= build

# Without privileges, scripts/setup unpacks Debian's packages here instead of installing them.
unpacked := $(wildcard $(CURDIR)/build/deps/root)
ifneq ($(unpacked),)
multiarch := $(shell $(CC) -print-multiarch)
export PATH := $(unpacked)/usr/bin:$(PATH)
export OPENSSL_CONF ?= $(firstword $(wildcard $(unpacked)/etc/ssl/openssl.cnf) /etc/ssl/openssl.cnf)
export C_INCLUDE_PATH := $(unpacked)/usr/include:$(unpacked)/usr/include/$(multiarch)
unpacked_libs := -L$(unpacked)/usr/lib/$(multiarch) -Wl,--disable-new-dtags,-rpath,$(unpacked)/usr/lib/$(multiarch)
PG_CONFIG ?= $(firstword $(wildcard $(unpacked)/usr/lib/postgresql/*/bin/pg_config) pg_config)
endif
PG_CONFIG ?= pg_config

ask_postgres = $(shell 2>/dev/null $(PG_CONFIG) $1)
pg_major := $(call ask_postgres,--version | sed 's/^[^0-9]*\([0-9]*\).*/\1/')
pg_bindir := $(call ask_postgres,--bindir)
pg_libdir := $(call ask_postgres,--libdir)
pg_pkglibdir := $(call ask_postgres,--pkglibdir)
pg_sharedir := $(call ask_postgres,--sharedir)
pg_includedir := $(call ask_postgres,--includedir)
pg_includedir_server := $(call ask_postgres,--includedir-server)

find = $(sort $(foreach entry,$(wildcard $(addsuffix /*,$1)),$(filter $2,$(entry)) $(call find,$(entry),$2)))

# Flags

CFLAGS ?= -g
common_flags := -std=gnu11 -Isrc -D_GNU_SOURCE -pthread -fno-strict-aliasing -ffp-contract=off \
	-Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers -Wmissing-prototypes $(if $(WERROR),-Werror)
sanitize_flags := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer -O1)

engine_flags := $(common_flags) -O3 -fPIC -fvisibility=hidden -DXXH_INLINE_ALL
server_flags := $(common_flags) -O2 -fPIC -fno-semantic-interposition -fwrapv -fexcess-precision=standard \
	-DXXH_INLINE_ALL -isystem $(pg_includedir_server) -idirafter $(pg_includedir) -idirafter scripts/shim
cli_flags := $(common_flags) -O2 -DXXH_INLINE_ALL -idirafter $(pg_includedir) -DAISLE_VERSION='"$(VERSION)"' -DPG_MAJOR=$(pg_major) \
	-DPG_BINDIR='"$(pg_bindir)"' -DPG_PKGLIBDIR='"$(pg_pkglibdir)"' -DPG_SHAREDIR='"$(pg_sharedir)"'

# A file named *.isa.c is compiled once for each instruction set, with ISA defined as the set's name.
isas := portable $(if $(filter x86_64-%,$(shell $(CC) -dumpmachine 2>/dev/null)),avx2 avx512)
isa_flags_avx2 := -mavx2 -mbmi -mbmi2 -mpopcnt -mlzcnt
isa_flags_avx512 := $(isa_flags_avx2) -mavx512f -mavx512bw -mavx512dq -mavx512vl

engine_libs := -pthread -llz4 -lzstd -lcrypto -lm
libpq := -L$(pg_libdir) -Wl,-rpath,$(pg_libdir) -lpq
cli_libs := -pthread $(libpq) -lssl -lcrypto -lz -lzstd -lm

# $(call flags_for,FILE): what the file's folder is compiled with.
flags_for = $(if $(filter src/engine/% src/dialect/file/% tests/%,$1),$(engine_flags),$(if $(filter src/dialect/% src/cli/% bench/%,$1),$(cli_flags),$(server_flags)))
compile = $(CC) $(call flags_for,$<) $(sanitize_flags) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@
link = $(CC) $(sanitize_flags) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o %.a,$^) $(unpacked_libs)

# Files

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(filter-out %.isa.c,$1)) \
	$(foreach isa,$(isas),$(patsubst %.isa.c,$(BUILD)/obj/%.$(isa).o,$(filter %.isa.c,$1)))

# The engine is the same for every PostgreSQL, so ENGINE_FROM may name a finished build to take its objects from.
engine_objects := $(patsubst $(BUILD)/%,$(or $(ENGINE_FROM),$(BUILD))/%,$(call objects,$(call find,src/engine,%.c)))
server_objects := $(call objects,$(call find,src/dialect/file src/pg src/store src/plan src/exec src/joinindex src/grid src/advisor src/extension,%.c))
cli_objects := $(call objects,$(call find,src/dialect src/cli,%.c))
unit_objects := $(call objects,$(wildcard tests/unit/*.c))
harnesses := $(wildcard tests/fuzz/*.c)
fuzz_objects := $(call objects,$(harnesses) tests/lib/replay.c)
fuzzed_objects := $(call objects,$(call find,src/dialect src/engine/text src/engine/codec src/engine/runtime,%.c) \
	$(addprefix src/cli/,encoding.c options.c progress.c util.c $(addprefix gateway/,relay.c requests.c rewrite.c stream.c)))
bench_objects := $(call objects,$(wildcard bench/src/*.c))
all_objects := $(sort $(engine_objects) $(server_objects) $(cli_objects) $(unit_objects) $(fuzz_objects) $(bench_objects))
script_parts := $(sort $(wildcard src/extension/sql/*.sql))

program := $(BUILD)/bin/aisle
library := $(BUILD)/extension/aisle.so
extension_data := $(BUILD)/extension/aisle.control $(BUILD)/extension/aisle--$(VERSION).sql

# Building

.PHONY: all install uninstall deb dist clean FORCE
.DELETE_ON_ERROR:
.SECONDARY: $(unit_objects) $(fuzz_objects)

all: $(program) $(library) $(extension_data) $(BUILD)/bench/time-queries $(BUILD)/obj/pg_config

# These files change only when their text does, so that new flags recompile and a removed source relinks.
record = @mkdir -p $(@D); echo '$(subst ','\'',$1)' | cmp -s - $@ || echo '$(subst ','\'',$1)' >$@
$(BUILD)/obj/flags: FORCE
	$(if $(wildcard $(pg_includedir_server)/postgres.h),,$(error "$(PG_CONFIG)" leads to no PostgreSQL server headers; run "make setup", or set PG_CONFIG))
	$(call record,$(CC) $(filter-out -Werror,$(engine_flags) $(server_flags) $(cli_flags)) $(sanitize_flags) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS))
$(BUILD)/obj/inputs: FORCE
	$(call record,$(engine_objects) $(server_objects) $(cli_objects) $(script_parts))
$(BUILD)/obj/pg_config: FORCE # tells the tests which PostgreSQL this build is for
	$(call record,$(PG_CONFIG))

# Prints a short line for each step; V=1 prints the commands instead.
step = $(if $(V),,@echo '  $1 $@';) mkdir -p $(@D);

$(BUILD)/obj/%.o: %.c $(BUILD)/obj/flags
	$(call step,CC) $(compile)

define isa_rule
$(BUILD)/obj/%.$1.o: %.isa.c $(BUILD)/obj/flags
	$$(call step,CC) $$(compile) -DISA=$1 $(isa_flags_$1)
endef
$(foreach isa,$(isas),$(eval $(call isa_rule,$(isa))))

# -Bsymbolic: a name that the server also exports must still mean our own function.
$(library): $(engine_objects) $(server_objects) $(BUILD)/obj/inputs
	$(call step,LD) $(link) -shared -Wl,-Bsymbolic $(engine_libs) $(libpq)

$(program): $(cli_objects) $(BUILD)/obj/inputs
	$(call step,LD) $(link) $(cli_libs)

$(BUILD)/bench/time-queries: $(bench_objects) $(call objects,$(addprefix src/cli/,options.c progress.c util.c))
	$(call step,LD) $(link) -lm

$(BUILD)/extension/aisle.control: aisle.control
	$(call step,CP) cp $< $@

$(BUILD)/extension/aisle--$(VERSION).sql: $(script_parts) $(BUILD)/obj/inputs
	$(call step,CAT) cat $(script_parts) >$@

$(BUILD)/obj/engine.a: $(engine_objects) $(BUILD)/obj/inputs
	$(call step,AR) rm -f $@; $(AR) rcs $@ $(engine_objects)

$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(BUILD)/obj/engine.a
	$(call step,LD) $(link) -lcmocka $(engine_libs)

$(BUILD)/unit/load_screen: $(call objects,src/dialect/file/record.c src/cli/load/screen.isa.c)
$(BUILD)/unit/translator: $(call objects,$(wildcard src/dialect/*.c src/dialect/vendor/*.c) src/dialect/file/moment.c)

$(BUILD)/obj/fuzzed.a: $(fuzzed_objects) $(BUILD)/obj/inputs
	$(call step,AR) rm -f $@; $(AR) rcs $@ $(fuzzed_objects)

# A harness gets its main() from libFuzzer, or else from a program that replays its seeds.
libfuzzer := $(findstring fuzzer,$(SANITIZE))
$(BUILD)/fuzz/%: $(BUILD)/obj/tests/fuzz/%.o $(if $(libfuzzer),,$(BUILD)/obj/tests/lib/replay.o) $(BUILD)/obj/fuzzed.a
	$(call step,LD) $(link) $(engine_libs)

-include $(all_objects:.o=.d)

define install_into
install -D -m 755 -t '$1$(pg_bindir)' $(program)
install -D -m 755 -t '$1$(pg_pkglibdir)' $(library)
install -D -m 644 -t '$1$(pg_sharedir)/extension' $(extension_data)
endef

install: all
	$(call install_into,$(DESTDIR))

uninstall:
	rm -f '$(DESTDIR)$(pg_bindir)/aisle' '$(DESTDIR)$(pg_pkglibdir)/aisle.so' \
		$(foreach file,$(notdir $(extension_data)),'$(DESTDIR)$(pg_sharedir)/extension/$(file)')

# PGXN wants three numbers.
release := $(VERSION)$(if $(word 3,$(subst ., ,$(VERSION))),,.0)
PACKAGES ?= $(BUILD)/packages

deb: all
	rm -rf '$(PACKAGES)/stage'
	$(call install_into,$(PACKAGES)/stage)
	packaging/deb.sh '$(PACKAGES)/stage' $(release) '$(PACKAGES)'
	rm -r '$(PACKAGES)/stage'

dist:
	mkdir -p '$(PACKAGES)'
	sed 's/@VERSION@/$(release)/' packaging/META.json.in >'$(PACKAGES)/META.json'
	git archive --prefix=aisle-$(release)/ --add-file='$(PACKAGES)/META.json' -o '$(PACKAGES)/aisle-$(release).zip' HEAD

clean:
	rm -rf $(addprefix $(BUILD)/,obj bin bench extension packages unit fuzz lint test-logs asan tsan libfuzzer)

# Linting.  A stamp depends on the file's object, and so on its headers.  FILES='a.c b.h' narrows the run.

FILES ?= $(call find,src tests bench scripts,%.c %.h)
shell_scripts = .ci/run $(wildcard scripts/setup tests/run bench/run) $(call find,scripts packaging tests bench,%.sh)
tidy_stamps = $(patsubst $(BUILD)/obj/%.o,$(BUILD)/lint/%,$(filter $(all_objects),$(call objects,$(filter %.c,$(FILES)))))
tidy = clang-tidy --quiet $< -- $(call flags_for,$<) $(CPPFLAGS) -Wno-unknown-warning-option \
	-Wno-ignored-optimization-argument -fno-caret-diagnostics -Xclang -analyzer-config -Xclang max-nodes=20000

$(BUILD)/lint/%: %.c $(BUILD)/obj/%.o .clang-tidy
	$(call step,TIDY) $(tidy) && touch $@

define isa_lint_rule
$(BUILD)/lint/%.$1: %.isa.c $(BUILD)/obj/%.$1.o .clang-tidy
	$$(call step,TIDY) $$(tidy) -DISA=$1 $(isa_flags_$1) && touch $$@
endef
$(foreach isa,$(isas),$(eval $(call isa_lint_rule,$(isa))))

.PHONY: lint-format lint-shell lint-folders lint-tidy format
lint-format:
	@clang-format --dry-run --Werror $(FILES)
lint-shell:
	@shellcheck --external-sources $(shell_scripts)
lint-folders:
	@scripts/check-folders.sh
lint-tidy: $(tidy_stamps)
format:
	@clang-format -i $(FILES)

# The front doors.  Each installs what is missing, and then calls make again, which sees what was installed.

.PHONY: setup demo test fuzz bench lint
MAKEFLAGS += --no-print-directory
parallel = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))
set_up = @PG_CONFIG='$(PG_CONFIG)' CC='$(CC)' scripts/setup

setup:
	$(set_up) build test

demo:
	$(set_up) build
	@$(MAKE) $(parallel) all
	@$(program) demo $(ARGS)

# make test ONLY='sql/ launcher' runs the tests whose paths contain one of the words.
test:
	$(set_up) build test
	@$(MAKE) $(parallel) all
	@BUILD='$(BUILD)' tests/run $(ONLY)

# make fuzz ONLY=gateway FUZZ_SECONDS=60 runs the harnesses whose paths contain one of the words.
FUZZ_SECONDS ?= 600
fuzzers = $(foreach file,$(harnesses),$(if $(strip $(foreach word,$(or $(ONLY),/),$(findstring $(word),$(file)))),$(basename $(notdir $(file)))))
fuzz:
	$(set_up) build fuzz
	@$(MAKE) $(parallel) BUILD=$(BUILD)/libfuzzer CC=clang SANITIZE=address,undefined,fuzzer $(fuzzers:%=$(BUILD)/libfuzzer/fuzz/%)
	@set -e; for name in $(fuzzers); do \
		found=$(BUILD)/libfuzzer/found/$$name; mkdir -p $$found; \
		setarch -R $(BUILD)/libfuzzer/fuzz/$$name -max_total_time=$(FUZZ_SECONDS) -timeout=10 -artifact_prefix=$$found- $$found tests/fuzz/$$name; \
	done

bench:
	$(set_up) build
	@$(MAKE) $(parallel) all
	@BUILD='$(BUILD)' bench/run $(ARGS)

lint:
	$(set_up) build test lint
	@$(MAKE) $(parallel) --keep-going --output-sync lint-format lint-shell lint-folders lint-tidy
