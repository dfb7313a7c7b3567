# shellcheck shell=bash
# make install, make deb and make dist; and that an ordinary user can run what they give, away from the checkout.
# LONG=1 runs the whole tour, and builds from a clone and from the source archive.
source tests/lib/shell.sh

home=$scratch/home
mkdir -m 755 "$home"
as_user=(env -i -C "$home" HOME="$home" PATH=/usr/bin:/bin)
if ((EUID == 0)); then
    chown daemon "$home"
    as_user=(setpriv --reuid=daemon --regid=daemon --clear-groups "${as_user[@]}")
fi
program=true
trap '"${as_user[@]}" "$program" stop --force 2>/dev/null || true; clean_up' EXIT
umask 022
unset MAKEFLAGS

package() {
    make -s --old-file=all BUILD="$build" PG_CONFIG="$pg_config" PACKAGES="$scratch/packages" "$@"
}

# runs_the_demo PROGRAM
runs_the_demo() {
    program=$1
    "${as_user[@]}" "$program" start --set fsync=off
    "${as_user[@]}" "$program" demo --scale "$([[ -n ${LONG:-} ]] && echo 0.05 || echo 0.002)"
    "${as_user[@]}" "$program" check
    "${as_user[@]}" "$program" stop
    rm -r "$home/.local/share/aisle"
}

package install DESTDIR="$scratch/staged"
equal "$(find "$scratch/staged" -type f -printf '%f\n' | LC_ALL=C sort | xargs)" \
    "aisle aisle--$(aisle --version | cut -d ' ' -f 2).sql aisle.control aisle.so"
cmp "$scratch/staged$pg_bin/aisle" "$build/bin/aisle"
cmp "$scratch/staged$("$pg_config" --pkglibdir)/aisle.so" "$build/extension/aisle.so"
package uninstall DESTDIR="$scratch/staged"
equal "$(find "$scratch/staged" -type f)" ''

if [[ $pg_bin == /usr/lib/postgresql/* ]] && command -v dpkg-shlibdeps >/dev/null; then
    DEBFULLNAME='R&D / packaging' DEBEMAIL=packages@example.org package deb
    deb=$(echo "$scratch"/packages/postgresql-*-aisle_*.deb)
    matches "$(dpkg-deb --field "$deb" Depends)" '^postgresql-1[5-8], .*libpq5'
    equal "$(dpkg-deb --field "$deb" Maintainer)" 'R&D / packaging <packages@example.org>'
    dpkg-deb --extract "$deb" "$scratch/unpacked"
    cmp <(aisle completion) "$scratch/unpacked/usr/share/bash-completion/completions/aisle"
    runs_the_demo "$scratch/unpacked/usr/bin/aisle"
else
    echo "this PostgreSQL is not Debian's, or dpkg-dev is missing, so no Debian package is tried"
fi

if [[ $(git rev-parse --show-toplevel) != "$(pwd -P)" ]]; then
    echo 'this is no git checkout, so no source archive is tried'
    exit 0
fi
package dist
perl -MJSON::PP -MIO::Uncompress::Unzip=unzip -e '
    my ($name) = $ARGV[0] =~ m{([^/]*)\.zip$};
    unzip($ARGV[0], \my $text, Name => "$name/META.json") && unzip($ARGV[0], \my $makefile, Name => "$name/Makefile") or die;
    my $meta = decode_json($text);
    $meta->{$_} or die "$_ is missing" for qw(abstract maintainer license meta-spec);
    $name eq "$meta->{name}-$meta->{version}" && $meta->{version} =~ /^\d+\.\d+\.\d+$/ or die "wrong version";
    -f $meta->{provides}{aisle}{file} or die "no such file"' "$scratch"/packages/aisle-*.zip

[[ -n ${LONG:-} ]] || exit 0
git clone --quiet "file://$PWD" "$scratch/clone"
unzip -q "$scratch"/packages/aisle-*.zip -d "$scratch/archive"
for source in "$scratch/clone" "$scratch"/archive/aisle-*; do
    make -s -C "$source" -j"${JOBS:-$(nproc)}" PG_CONFIG="$pg_config" BUILD=build install DESTDIR="$scratch/staged"
    rm -rf "$source"
    runs_the_demo "$scratch/staged$pg_bin/aisle"
    rm -r "$scratch/staged"
done
