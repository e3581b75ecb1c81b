# SPDX-License-Identifier: BSD-3-Clause

# Each directory sets `sources`, `deps` and `cflags`, or `missing` to say why it can't be built.
# It defines `const struct weft_driver weft_NAME_driver`, which the registry lists.
drivers = [
        'dpdk',
        'udp',
        'fault',
        'verbs',
        'capture',
]

driver_include = [public_include, include_directories('.')]
builtin_drivers = []
driver_libs = []
driver_deps = []
subdir('common')

foreach name : drivers
    sources = []
    deps = []
    cflags = []
    missing = ''
    subdir(name)
    if missing != ''
        components += {name + ' driver': [false, missing]}
        continue
    endif
    components += {name + ' driver': true}
    builtin_drivers += name
    driver_deps += deps
    driver_libs += static_library('weft_' + name, sources,
            include_directories: driver_include,
            c_args: [cflags, archive_args],
            dependencies: deps,
            pic: true)
endforeach
