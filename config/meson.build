# SPDX-License-Identifier: BSD-3-Clause

cc = meson.get_compiler('c')

add_project_arguments('-D_GNU_SOURCE', language: 'c')
add_project_arguments(cc.get_supported_arguments(
        '-Wcast-qual',
        '-Wformat=2',
        '-Wmissing-declarations',
        '-Wmissing-prototypes',
        '-Wold-style-definition',
        '-Wpointer-arith',
        '-Wshadow',
        '-Wstrict-prototypes',
        '-Wundef',
        '-Wvla',
        '-Wwrite-strings',
), language: 'c')

# The static library must also link without LTO, so all of its objects carry machine code.
archive_args = cc.get_supported_arguments('-ffat-lto-objects')

public_include = include_directories('../lib/include')

threads_dep = dependency('threads')
isal_dep = dependency('libisal')
topology_deps = [dependency('hwloc', version: '>= 2.5'), dependency('numa')]
dpdk_dep = dependency('libdpdk', version: '>= 22.11', required: false, include_type: 'system')

# So that an installed program finds the library under any prefix, with no ldconfig.
app_rpath = get_option('prefix') == '/usr' ? '' : get_option('prefix') / get_option('libdir')

# Each program that is built adds its name and summary. Its man page comes from doc/NAME.md.
man_pages = {}

# Each optional part says here whether it was built, and if not, why.
components = {}

transform_deps = [dependency('libssl', version: '>= 3.0'), dependency('libcrypto'),
        dependency('liblz4')]
ipsec_mb_dep = cc.find_library('IPSec_MB', has_headers: 'intel-ipsec-mb.h', required: false)
if ipsec_mb_dep.found()
    transform_deps += ipsec_mb_dep
    add_project_arguments('-DWF_HAS_IPSEC_MB', language: 'c')
endif
components += {'Fast AES-GCM': ipsec_mb_dep.found() ? true
        : [false, 'needs libipsec-mb-dev (x86-64); OpenSSL does it instead']}
