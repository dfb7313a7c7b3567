# shellcheck shell=bash
# shellcheck disable=SC2154 # shell.sh sets scratch and build
# Sourced by shell.sh.  If the build has a sanitizer, puts an aisle on PATH whose servers can load the extension.

# gcc 12's sanitizers cannot cope with the address randomization of newer kernels.
fixed_addresses=(setarch -R)
setarch -R true 2>/dev/null || fixed_addresses=()

# The runtime must be the server's first library.  An empty library starts it before all other constructors: started by
# a malloc inside gettext, it would wreck gettext's lock.  PostgreSQL 15's postmaster works, and forks, in signal handlers.
wrap_program() {
    local runtime kind=address dir=$scratch/.sanitizer
    runtime=$(ldd "$build/extension/aisle.so" | awk '/lib[at]san/ { print $3 }')
    [[ -n $runtime ]] || return 0
    [[ $runtime != *libtsan* ]] || kind=thread
    mkdir -m 755 "$dir"
    (umask 022 && cc -shared -fsanitize="$kind" -z initfirst -x c /dev/null -o "$dir/start.so")
    cat >"$dir/aisle" <<SCRIPT
#!/bin/bash
export ASAN_OPTIONS=detect_leaks=0:abort_on_error=1 UBSAN_OPTIONS=print_stacktrace=1:abort_on_error=1
export TSAN_OPTIONS=halt_on_error=1:report_signal_unsafe=0
exec ${fixed_addresses[*]} env LD_PRELOAD=${runtime@Q}:${dir@Q}/start.so ${build@Q}/bin/aisle "\$@"
SCRIPT
    chmod 755 "$dir/aisle"
    PATH=$dir:$PATH
}

# Prints the first report in each log of a server or gateway, and succeeds if there is any.
show_sanitizer_reports() {
    [[ -d $scratch/.sanitizer ]] && grep -rsE -m 1 -A 40 --include=server.log 'Sanitizer|runtime error' "$scratch"
}

! grep -q fsanitize "$build/obj/flags" || wrap_program
