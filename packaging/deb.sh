#!/usr/bin/env bash
# Makes a Debian package of what "make install" has staged.  "make deb" calls it.
#
#   packaging/deb.sh STAGE VERSION OUTPUT-DIR

set -euo pipefail
umask 022

stage=$(realpath "$1") version=$2 output=$3
program=$(cd "$stage" && echo usr/lib/postgresql/*/bin/aisle)
if [[ ! -f $stage/$program ]]; then
    echo "make deb: PG_CONFIG must be that of a Debian package of PostgreSQL, under /usr/lib/postgresql" >&2
    exit 1
fi
IFS=/ read -r _ _ _ major _ <<<"$program"
library=usr/lib/postgresql/$major/lib/aisle.so
docs=$stage/usr/share/doc/postgresql-$major-aisle

strip --strip-unneeded "$stage/$program" "$stage/$library"
chmod 644 "$stage/$library"
mkdir -p "$stage"/{DEBIAN,usr/bin,usr/share/bash-completion/completions}
ln -s "../${program#usr/}" "$stage/usr/bin/aisle"
"$stage/$program" completion >"$stage/usr/share/bash-completion/completions/aisle"
install -D -m 644 -t "$docs/docs" docs/*.*
install -m 644 README.md CHANGELOG.md "$docs"
install -m 644 LICENSE "$docs/copyright"

# dpkg-shlibdeps wants to be in a source package.  The server supplies the library's other symbols.
libraries=$(cd "$stage" && mkdir debian && touch debian/control &&
    dpkg-shlibdeps --warnings=0 -O "$stage/$program" "$stage/$library" && rm -r debian)

# Whoever builds it: by Debian's variables, by git's settings, or else by the account.
name=${DEBFULLNAME:-$(git config user.name 2>/dev/null || id -un)}
email=${DEBEMAIL:-$(git config user.email 2>/dev/null || echo "$(id -un)@$(uname -n)")}
[[ $email == *'<'* ]] && maintainer=$email || maintainer="$name <$email>"

control=$(sed -e "s/@MAJOR@/$major/g; s/@VERSION@/$version/; s/@ARCHITECTURE@/$(dpkg --print-architecture)/" \
    -e "s/@SIZE@/$(du -sk "$stage" | cut -f 1)/; s/@LIBRARIES@/${libraries#*=}/" packaging/control.in)
echo "${control/@MAINTAINER@/"$maintainer"}" >"$stage/DEBIAN/control"
(cd "$stage" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
find "$stage" -type d -exec chmod 755 {} +
dpkg-deb --root-owner-group -Zgzip --build "$stage" "$output"
