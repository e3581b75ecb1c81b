# SPDX-License-Identifier: BSD-3-Clause

mem_tests = executable('mem', files('pins.c', 'zero_copy.c', '../../lib/mem/pins.c'), harness_main,
        include_directories: lib_include,
        dependencies: harness_dep)

test('pins', mem_tests, args: ['pins.'], suite: 'mem')
foreach mode : ['inline', 'ring']
    test('zero-copy-' + mode, mem_tests,
            args: ['--mode', mode, 'zero_copy.'],
            suite: 'mem')
endforeach
