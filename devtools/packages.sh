# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
#
# The Debian 12 packages that the project needs. Source this file, then name the
# lists that a job takes:
#
#     . devtools/packages.sh
#     install_packages "${build_packages[@]}" "${test_packages[@]}"

# shellcheck disable=SC2034 # The scripts that source this file use the lists.
{
	build_packages=(
		build-essential
		libdpdk-dev
		libfabric-dev
		libhwloc-dev
		libibverbs-dev
		libisal-dev
		libjansson-dev
		liblz4-dev
		libnuma-dev
		librdmacm-dev
		libssl-dev
		liburing-dev
		lowdown
		meson
		nbdkit-plugin-dev
		ninja-build
		pkg-config
	)
	[[ $(uname -m) != x86_64 ]] || build_packages+=(libipsec-mb-dev)
	test_packages=(
		dpdk-dev
		e2fsprogs
		ethtool
		fio
		hpcc
		iproute2
		iputils-ping
		libcunit1-dev
		libfabric-bin
		libnbd-bin
		libopenmpi-dev
		nbdkit
		netpipe-openmpi
		nftables
		openmpi-bin
		python3
		qemu-utils
		tshark
	)
	lint_packages=(
		clang-format
		clang-tidy
		cppcheck
		flake8
		git
		lua-check
		mypy
		shellcheck
	)
	fuzz_packages=(
		clang
		libclang-rt-dev
		llvm
	)
	cross_packages=(
		gcc-s390x-linux-gnu
		libc6-dev-s390x-cross
		qemu-user
	)
	install_test_packages=(
		debhelper
		doxygen
		git
		lintian
		man-db
		nbdkit
	)
	vm_packages=(
		ibverbs-providers
		kmod
		libelf1
		qemu-system-x86
		xz-utils
	)
}

# Print those of the given packages that are not installed, one a line.
missing_packages() {
	local package

	for package; do
		dpkg-query --show --showformat '${db:Status-Status}\n' "$package" 2>/dev/null |
			grep -qx installed || echo "$package"
	done
}

# Install those of the given packages that are missing. Only this takes root.
# Where it can't be had, list them with the command to run, and fail.
install_packages() {
	local -a missing as_root=()
	local -a apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)

	if ! command -v dpkg-query >/dev/null; then
		echo "This is not Debian, so these packages are taken to be installed: $*" >&2
		return 0
	fi
	mapfile -t missing < <(missing_packages "$@")
	((${#missing[@]} > 0)) || return 0

	if ((EUID != 0)); then
		as_root=(sudo)
		# With no terminal, nobody can answer a prompt for the password.
		[[ -t 0 ]] || as_root+=(--non-interactive)
	fi
	echo "Installing ${missing[*]}" >&2
	if command -v "${as_root[0]:-apt-get}" >/dev/null &&
		"${as_root[@]}" "${apt[@]}" update &&
		"${as_root[@]}" "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >&2; then
		return 0
	fi
	cat >&2 <<-MESSAGE
		These packages are missing and could not be installed. As root, run:
		    apt-get update && apt-get install ${missing[*]}
	MESSAGE
	return 1
}
