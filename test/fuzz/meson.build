# SPDX-License-Identifier: BSD-3-Clause

# Every build compiles the targets. devtools/fuzz makes one with clang, which also links them.
can_fuzz = cc.get_id() == 'clang' and get_option('b_sanitize').contains('address')
fuzz_args = can_fuzz ? ['-fsanitize=fuzzer-no-link', '-fno-sanitize-recover=all'] : []

if can_fuzz
    fuzzed_lib = static_library('fuzzed', protocol_sources, transform_sources, key_file_source,
            rig_sources, sim_sources,
            include_directories: lib_include,
            c_args: fuzz_args,
            dependencies: [isal_dep, transform_deps],
            build_by_default: false)
endif

foreach name, sources : {
    'packet': ['packet.c'],
    'flow': ['flow.c', 'application.c'],
    'keyed': ['keyed.c'],
}
    target = static_library('fuzz_' + name, sources,
            include_directories: [lib_include, rig_include, include_directories('../sim')],
            c_args: fuzz_args)
    if can_fuzz
        executable('fuzz-' + name,
                link_whole: target,
                link_with: fuzzed_lib,
                link_args: '-fsanitize=fuzzer',
                build_by_default: false)
    endif
endforeach
