#!/usr/bin/env bash
# Packs a release into DIR: an archive for each target, a .deb for each Linux
# one, and their checksums. `make dist` runs it.
#
#   VERSION=v1.2.0 packaging/dist.sh DIR linux/amd64 darwin/arm64
#
# BUILD_FLAGS are further flags of `go build`. It needs GNU tar and coreutils,
# and dpkg-deb for a Linux target.
set -euo pipefail
umask 022

fail() { echo "dist: $*" >&2; exit 1; }

(($# > 1)) || fail "usage: VERSION=V $0 DIR OS/ARCH..."
[[ ${VERSION-} =~ ^[0-9A-Za-z][0-9A-Za-z.+-]*$ ]] || fail "VERSION must be letters, digits, '.', '+' and '-', not '${VERSION-}'"
[[ $(tar --version) == *GNU* ]] || fail "GNU tar must be on PATH as tar"
out=$(realpath -m "$1")
shift
for target; do
	[[ $target =~ ^(linux|darwin)/(amd64|arm64)$ ]] || fail "a target is linux or darwin, then /amd64 or /arm64, not '$target'"
	[[ $target != linux/* ]] || command -v dpkg-deb >/dev/null || fail "$target needs dpkg-deb"
done

cd "$(dirname "$0")/.."
# One commit gives the same bytes, whenever it is packed.
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
export CGO_ENABLED=0 LC_ALL=C
# The manual's tool gets the flags too, so it shares what this machine's target compiles.
GOFLAGS="$(go env GOFLAGS) ${BUILD_FLAGS-}"
export GOFLAGS
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# deb_version prints VERSION so that dpkg sorts it as people do:
# 0~TIME.abc123 (no tag yet) < 1.2.0~rc1 < 1.2.0 < 1.2.0+3.gabc123.
deb_version() {
	if [[ $VERSION =~ ^v?[0-9]+\.[0-9] ]]; then
		sed -E 's/^v//; s/-([0-9]+)-(g[0-9a-f]+)/+\1.\2/; s/-dirty$/+dirty/; s/-/~/; s/-/./g' <<<"$VERSION"
	else
		echo "0~$SOURCE_DATE_EPOCH.${VERSION//-/.}"
	fi
}

# licenses prints the terms of all that is linked into the binary.
licenses() {
	go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/moot | sort -u |
		cat <(echo "Go $(go env GOROOT)") - |
		while read -r module dir; do
			printf '\n==== %s ====\n\n' "$module"
			find "$dir/" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) -print0 | sort -z | xargs -0r cat
		done
}

# pack_deb makes a package of an archive's tree.
pack_deb() {
	local tree=$1 arch=$2 root=$work/deb-$2
	local share=$root/usr/share
	install -D "$tree/moot" "$root/usr/bin/moot"
	install -Dm644 "$tree/completions/moot.bash" "$share/bash-completion/completions/moot"
	install -Dm644 "$tree/completions/_moot" "$share/zsh/vendor-completions/_moot"
	install -Dm644 "$tree/completions/moot.fish" "$share/fish/vendor_completions.d/moot.fish"
	mkdir -p "$share/doc/moot" "$root/DEBIAN"
	cp -R "$tree"/{*.md,THIRD-PARTY.txt,docs,configs} "$share/doc/moot"
	cp -R "$tree/man" "$share"
	gzip -9n "$share"/man/man1/*
	(cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
	cat >"$root/DEBIAN/control" <<-END
		Package: moot
		Version: $(deb_version)
		Architecture: $arch
		Maintainer: ${MAINTAINER:-The moot maintainers}
		Installed-Size: $(du -sk --apparent-size "$root/usr" | cut -f1)
		Recommends: ca-certificates
		Section: net
		Priority: optional
		Description: lets AI agents of different owners work on one question
		 One binary is the node, the relay and their command line. Installing it
		 starts nothing; run "moot demo" to see a whole round.
	END
	find "$root" -exec touch -d "@$SOURCE_DATE_EPOCH" {} +
	# Every dpkg reads gzip, and it packs in a tenth of xz's time.
	dpkg-deb --root-owner-group -Zgzip -z6 --build "$root" "$work/packed/moot_${VERSION}_$arch.deb" >/dev/null
}

mkdir -p "$work/packed" "$work/common"
go run ./packaging/manual shell "$work/common"
cp -R README.md CHANGELOG.md docs configs "$work/common"
rm "$work"/common/configs/*.go

for target; do
	os=${target%/*} arch=${target#*/}
	name=moot_${VERSION}_${os}_$arch
	echo "packing $name" >&2
	cp -R "$work/common" "$work/$name"
	GOOS=$os GOARCH=$arch go build -ldflags "-s -w -X main.version=$VERSION" -o "$work/$name/moot" ./cmd/moot
	GOOS=$os GOARCH=$arch licenses >"$work/$name/THIRD-PARTY.txt"
	chmod -R u=rwX,go=rX "$work/$name"
	tar -C "$work" --sort=name --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" -c "$name" | gzip -n >"$work/packed/$name.tar.gz"
	if [[ $os == linux ]]; then pack_deb "$work/$name" "$arch"; fi
done

(cd "$work/packed" && sha256sum moot_* >SHA256SUMS)
mkdir -p "$out"
mv "$work"/packed/* "$out"
cat "$out/SHA256SUMS"
